"""Evolve the class hierarchy that classifies best, and predict with it."""
