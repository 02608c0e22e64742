"""Seeds, breeding and selection. Nothing here evaluates a tree."""
