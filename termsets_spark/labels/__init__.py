"""Labels: their ids and names, and which of them are worth scoring for a document."""
