"""A short Boolean query for each label."""
