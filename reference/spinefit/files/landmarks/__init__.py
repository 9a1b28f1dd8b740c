"""Files of points. `formats` reads any of them, and `points` puts the plain ones into a layout's order."""
