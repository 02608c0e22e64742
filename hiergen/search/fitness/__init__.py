"""Scoring trees, with each node solved once."""
