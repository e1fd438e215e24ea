"""Thousands of labels: a shortlist for each document, and models that learn only from those."""
