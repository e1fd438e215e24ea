"""Retrain on a corpus that keeps changing, and serve a new model only if it is no worse."""
