"""Evolve a term-weighting formula by genetic programming (García et al., 2014)."""
