"""The public API for whole jobs: paths in, results out."""
