"""Fitness, evolution and baselines. Nothing here reads or writes a file."""
