"""Recipes × folds × seeds: the grid, its launchers, statistics and the report."""
