"""Similarity transforms, resampling and splines."""
