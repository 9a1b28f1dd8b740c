"""The model that comes with spinefit: six points on T4 to L5 of a lateral radiograph.

It has learnt from simulated images alone. `tools/builtin_model.py` rebuilds it.
"""

from pathlib import Path

BUILTIN_MODEL = Path(__file__).with_name("builtin.npz")
