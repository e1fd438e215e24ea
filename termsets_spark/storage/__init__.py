"""Paths and URIs, whole-or-nothing writes, and private scratch space."""
