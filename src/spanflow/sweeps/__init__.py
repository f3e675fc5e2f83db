"""Grids and folds: the driver, and a cluster's workers."""
