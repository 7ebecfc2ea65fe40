"""Model files: their format, the index of checkpoints, and pulling and pushing them."""
