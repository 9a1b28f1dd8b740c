"""Outline vertebrae (RFRV-CLM) and track them through fluoroscopy (OTRF).

Each command is a function here that takes paths. `train_model`, `fit_image` and `track_clip` take arrays.
All are imported on first use, so that `spinefit --help` needs no numpy.
"""

import lazy_loader

__version__ = "0.3.0.dev0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # __init__.pyi lists the names
