"""Readers for users' files, and the features made from them."""
