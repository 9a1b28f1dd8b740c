"""Model format 1: reading it as format 2, and writing it for a model that needs nothing more.

A `paper` model is always of format 1, so that any port can read it.
"""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import asdict, replace
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinefit.clm.stage import Stage
from spinefit.spine.confidence.calibration import (
    LEAST_SUPPORT,
    N_QUALITY_FEATURES,
    UNCONFIRMED,
    facing_margin,
)
from spinefit.spine.model import SpineModel
from spinefit.spine.settings import Settings

Arrays = Mapping[str, NDArray[Any]]

LATER_SETTINGS = ("fracture_prior", "level_finder", "severe_fractures")
LATER_STAGE_SETTINGS = ("splitter", "n_sites", "fracture_rate", "fracture_weight", "detail_radius")
CAREFUL_ODDS = 0.25  # format 1 multiplied the odds of failure by this when clicks agreed with the fit


def format_1_settings(model: SpineModel) -> dict[str, Any] | None:
    """The settings as format 1 holds them, or None if the model needs format 2."""
    settings, plain = model.settings, asdict(model.settings)
    later: list[tuple[Any, Any, tuple[str, ...]]] = [(plain, Settings(()), LATER_SETTINGS)]
    later += [(table, Stage(), LATER_STAGE_SETTINGS) for table in (*plain["stages"], plain["finder"])]
    unused = [table.pop(name) == asdict(defaults)[name] for table, defaults, names in later for name in names]
    needs_format_2 = not all(unused) or settings.combiner == "joint" or model.chain or model.calibration
    return None if needs_format_2 else plain


def upgrade_finder(settings: Settings) -> Settings:
    """Format 1's `finder` was the levels' forests, and its centre forest had settings derived from that."""
    far = settings.finder
    w_patch = max(far.w_patch * 2 // 3, max(far.cells))
    near = replace(far, w_patch=w_patch, d_max=-(-far.d_max // 3), step=-(-far.step // 2))
    return replace(settings, finder=near, level_finder=far)


def upgrade_calibration(arrays: Arrays) -> Arrays:
    """The arrays, with a calibration that gives the same risks and errors from today's quality features."""
    risk, error = (
        np.insert(
            arrays[f"calibration/{name}"], [UNCONFIRMED] * (N_QUALITY_FEATURES - UNCONFIRMED), 0, axis=1
        )
        for name in ("risk", "error")
    )
    risk = np.array([risk, risk])
    risk[0, :, -1] += log(CAREFUL_ODDS)
    added = {
        "risk": risk,
        "error": error,
        "least_support": LEAST_SUPPORT,
        "facing_margin": facing_margin(1 - float(arrays["calibration/mirrored_likeness"]), 0),
        "faces_both_ways": False,
        "search_share": 1.0,
    }
    return ChainMap({f"calibration/{name}": np.asarray(value) for name, value in added.items()}, arrays)  # type: ignore[arg-type]
