"""The trained model: scoring, explanation and the saved format."""
