"""Point files: `.pts`, CSV, labelme and COCO. `points` reads any of them."""
