"""What a run found, for the terminal and the browser."""
