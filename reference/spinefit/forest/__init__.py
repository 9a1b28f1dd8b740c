"""Random forests that regress displacements. They know nothing of images."""
