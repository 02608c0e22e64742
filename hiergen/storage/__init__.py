"""Model files and checkpoints: their format, its checks and its migration. Files are replaced whole."""
