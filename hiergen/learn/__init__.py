"""Kernels, binary problems, node learners, decoders and metrics."""
