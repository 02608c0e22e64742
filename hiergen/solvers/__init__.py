"""Kernels and optimisers. All compiled code that trains is here."""
