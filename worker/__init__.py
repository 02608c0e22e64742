"""What an execute node runs: read a task, do it, write one result."""
