"""Outline vertebrae (RFRV-CLM) and track them through fluoroscopy (OTRF).

Each command is a function here that takes paths. `train_model`, `fit_image` and `track_clip` take arrays.
All are imported on first use, so that `spinefit --help` needs no numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0.dev0"

if TYPE_CHECKING:
    from spinefit.conformance.selection import Selection as Selection
    from spinefit.errors import InputError as InputError
    from spinefit.errors import MissingExtraError as MissingExtraError
    from spinefit.files.models.saving import load_model as load_model
    from spinefit.files.models.saving import save_model as save_model
    from spinefit.files.options import PtsConvention as PtsConvention
    from spinefit.files.options import ReadingOptions as ReadingOptions
    from spinefit.layout import Layout as Layout
    from spinefit.layout import Vertebra as Vertebra
    from spinefit.reviewing.running import review as review
    from spinefit.spine.examples import Examples as Examples
    from spinefit.spine.fitting import fit_image as fit_image
    from spinefit.spine.presets import choose_settings as choose_settings
    from spinefit.spine.refitting import refit_vertebra as refit_vertebra
    from spinefit.spine.training import train_model as train_model
    from spinefit.tracking.clip import track_clip as track_clip
    from spinefit.workflows.accepting import accept as accept
    from spinefit.workflows.agreeing import agree as agree
    from spinefit.workflows.challenging import make_challenge as make_challenge
    from spinefit.workflows.challenging import score_challenge as score_challenge
    from spinefit.workflows.checking import check as check
    from spinefit.workflows.comparing import compare as compare
    from spinefit.workflows.demonstrating import demo as demo
    from spinefit.workflows.evaluating import evaluate as evaluate
    from spinefit.workflows.exporting import export as export
    from spinefit.workflows.fitting import fit as fit
    from spinefit.workflows.importing import import_annotations as import_annotations
    from spinefit.workflows.measuring import measure as measure
    from spinefit.workflows.reconstructing import reconstruct as reconstruct
    from spinefit.workflows.studying import study as study
    from spinefit.workflows.tracking import track as track
    from spinefit.workflows.training import info as info
    from spinefit.workflows.training import train as train
    from spinefit.workflows.verifying import verify as verify
else:  # hidden from type checkers, which would otherwise accept any name
    _HOMES = {
        "Selection": "conformance.selection",
        "InputError": "errors",
        "MissingExtraError": "errors",
        "load_model": "files.models.saving",
        "save_model": "files.models.saving",
        "PtsConvention": "files.options",
        "ReadingOptions": "files.options",
        "Layout": "layout",
        "Vertebra": "layout",
        "review": "reviewing.running",
        "Examples": "spine.examples",
        "refit_vertebra": "spine.refitting",
        "train_model": "spine.training",
        "fit_image": "spine.fitting",
        "choose_settings": "spine.presets",
        "track_clip": "tracking.clip",
        "accept": "workflows.accepting",
        "agree": "workflows.agreeing",
        "check": "workflows.checking",
        "compare": "workflows.comparing",
        "demo": "workflows.demonstrating",
        "info": "workflows.training",
        "evaluate": "workflows.evaluating",
        "export": "workflows.exporting",
        "fit": "workflows.fitting",
        "import_annotations": "workflows.importing",
        "measure": "workflows.measuring",
        "reconstruct": "workflows.reconstructing",
        "study": "workflows.studying",
        "track": "workflows.tracking",
        "train": "workflows.training",
        "make_challenge": "workflows.challenging",
        "score_challenge": "workflows.challenging",
        "verify": "workflows.verifying",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
