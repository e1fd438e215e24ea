"""Training: from tokens to a model, within a memory budget."""
