"""Grids of settings, run on one corpus with all that their cells have in common shared."""
