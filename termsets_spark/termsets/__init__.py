"""Termsets: bounds, counting, selection and weights."""
