"""Corpora in, rows out: one reader a format, all giving the same record."""
