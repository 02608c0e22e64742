"""Hierarchies and taxonomies, their notations, and the operators that change them."""
