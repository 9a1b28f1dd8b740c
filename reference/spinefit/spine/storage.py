"""A model as a JSON header and plain arrays, and back. See docs/spec/model-file.md."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinefit.clm.frame import Frame
from spinefit.clm.haar import haar_kinds, kind_extents
from spinefit.clm.stage import Stage
from spinefit.clm.voters import Voters, can_search
from spinefit.errors import InputError
from spinefit.forest.trees import MAX_FEATURE, Forest, Forests
from spinefit.layout import Layout
from spinefit.shape.model import ShapeModel
from spinefit.spine.confidence.calibration import N_QUALITY_FEATURES
from spinefit.spine.coverage import covered_by, finder_labels, owners_for, voted_for
from spinefit.spine.format_1 import (
    LATER_SETTINGS,
    Arrays,
    format_1_settings,
    upgrade_calibration,
    upgrade_finder,
)
from spinefit.spine.model import Calibration, Chain, HoldoutScore, LevelModel, Place, SpineModel
from spinefit.spine.settings import Settings, with_overrides

Context = Callable[[], AbstractContextManager[None]]

LARGEST = 1e6  # no stored real is larger, so nothing computed from them overflows
SMALLEST = 1e-24  # and no variance or scale smaller


def to_arrays(model: SpineModel) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header (MODEL-HEADER), and the arrays (MODEL-LEVEL, MODEL-VOTERS)."""
    plain = format_1_settings(model)
    header: dict[str, Any] = {
        "layout": model.layout.to_plain(),
        "settings": plain or asdict(model.settings),
        "seed": str(model.seed),
        "n_images": model.n_images,
        "levels": list(model.level_models),
        "voters": list(model.voters),
        "chain": model.chain and model.chain.levels,
        "held_back": model.held_back and asdict(model.held_back),
    }
    if model.simulated:
        header["simulated"] = True
    if not plain:
        header["format_version"] = 3
        if not (model.settings.severe_fractures or (model.chain and model.chain.format == 3)):
            header["format_version"] = 2  # a reader of that format can fit it
            del header["settings"]["severe_fractures"]
    arrays: dict[str, NDArray[Any]] = {"normal_ratios": model.normal_ratios}
    for level, own in model.level_models.items():
        parts = vars(own.shape) | {
            "anchors": own.anchors,
            "click_error": own.click_error,
            "place": _place(own.place),
        }
        arrays |= {f"level{level}/{name}": np.asarray(part) for name, part in parts.items()}
    for (owner, stage), voters in model.voters.items():
        frame = np.array([*voters.frame.shape, voters.frame.tiled], np.int32)
        parts = {"frame": frame, "frame_mean": voters.frame.mean, "pool": voters.pool}
        parts |= {"n_splits": voters.forests.n_splits.astype(np.int32), **vars(voters.forests.arrays)}
        arrays |= {f"voters{owner}.{stage}/{name}": np.asarray(part) for name, part in parts.items()}
    if chain := model.chain:
        arrays |= {
            "chain/steps": chain.steps,
            "chain/spreads": chain.spreads,
            "chain/place": np.array(_place(chain.place)),
        }
        if chain.framing is not None:
            arrays["chain/framing"] = chain.framing
        if chain.format == 2:
            arrays["chain/sacrum_drop"] = np.array(float(chain.ends_at_sacrum))
        if chain.format == 3:
            arrays["chain/ends_at_sacrum"] = np.array(chain.ends_at_sacrum)
    if model.calibration:
        arrays |= {f"calibration/{name}": np.asarray(part) for name, part in vars(model.calibration).items()}
    return header, arrays


def from_arrays(
    header: Mapping[str, Any], arrays: Arrays, reading_trees: Context = nullcontext
) -> SpineModel:
    """Every size and index is checked: the header's and shapes' now, a stage's trees' when first used.

    reading_trees: the context in which that happens, so that an error can name the file.
    """
    layout = Layout.from_plain(header["layout"])
    settings = with_overrides(Settings((Stage(),)), header["settings"])
    count = len(layout.vertebrae)
    _require(
        header["levels"] and header["levels"] == sorted(set(header["levels"]) & set(range(count))), "levels"
    )
    levels = {level: _read_level(arrays, level, layout, settings) for level in header["levels"]}
    ratios = _read(arrays, "normal_ratios", "f", (count, 6), finite=False)
    held_back = header["held_back"] and HoldoutScore(**header["held_back"])
    chain = _read_chain(arrays, header["chain"], count) if header.get("chain") else None
    is_format_1 = LATER_SETTINGS[0] not in header["settings"]
    calibration = None
    if "calibration/risk" in arrays:
        calibration = _read_calibration(upgrade_calibration(arrays) if is_format_1 else arrays)
    settings = upgrade_finder(settings) if is_format_1 and chain else settings
    finders = finder_labels(settings, chain) if chain else {}
    plan = {label: (stage, 1) for label, stage in finders.items()} | {
        (owner, index): (stage, stage.n_sites or len(layout.indices(voted_for(owner, layout, settings))))
        for owner in owners_for(levels, layout, settings)
        for index, stage in enumerate(settings.stages)
    }
    labels = [(owner, index) for owner, index in header["voters"]]
    _require(set(labels) == set(plan), "voters")
    voters = _StoredVoters(arrays, {label: plan[label] for label in labels}, reading_trees)
    seed, n_images = int(header["seed"]), int(header["n_images"])
    model = SpineModel(
        layout, settings, seed, n_images, levels, voters, ratios, chain, calibration, held_back
    )
    return replace(model, simulated=bool(header.get("simulated")))


def _place(place: Place) -> list[float]:
    return [place.factor.real, place.factor.imag, place.shift.real, place.shift.imag, place.unit_mm]


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise InputError(f"the model is damaged: {what} is wrong")


def _read(arrays: Arrays, name: str, kinds: str, shape: tuple[int, ...], finite: bool = True) -> NDArray[Any]:
    """The array, if it has one of these kinds of number and this shape, in which -1 is any length."""
    _require(name in arrays, name)
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        want in (-1, got) for want, got in zip(shape, array.shape, strict=True)
    )
    _require(
        fits
        and array.dtype.kind in kinds
        and (not finite or array.dtype.kind != "f" or (np.abs(array) <= LARGEST).all()),
        name,
    )
    return array


def _read_level(arrays: Arrays, level: int, layout: Layout, settings: Settings) -> LevelModel:
    covered, name = covered_by(level, layout, settings), f"level{level}/"
    n = len(layout.indices(covered))
    variances = _read(arrays, name + "variances", "f", (-1,))
    mean = _read(arrays, name + "mean", "f", (n, 2))
    modes = _read(arrays, name + "modes", "f", (2 * n, len(variances)))
    click_error = float(_read(arrays, name + "click_error", "f", ()))
    _require((variances > SMALLEST).all() and click_error > 1e-6 and np.ptp(mean, axis=0).max() > 1e-6, name)
    _require(np.abs(modes).max(initial=0) <= 1 + 1e-6, name + "modes")
    anchors = _read(arrays, name + "anchors", "f", (len(covered), 2))
    shape = ShapeModel(mean, modes, variances)
    return LevelModel(covered, shape, anchors, click_error, _read_place(arrays, name + "place"))


def _read_place(arrays: Arrays, name: str) -> Place:
    place = _read(arrays, name, "f", (5,), finite=False)
    factor, unit_mm = complex(*place[:2]), float(place[4])
    _require((np.abs(place[:4]) <= LARGEST).all() and abs(factor) > 1e-9, name)
    _require(np.isnan(unit_mm) or 1e-9 < unit_mm <= LARGEST, name)
    return Place(factor, complex(*place[2:4]), unit_mm)


def _read_chain(arrays: Arrays, levels: list[int], count: int) -> Chain:
    _require(levels == sorted(set(levels) & set(range(count))), "chain")
    steps, spreads = (
        _read(arrays, f"chain/{name}", "f", (len(levels) - 1, 2)) for name in ("steps", "spreads")
    )
    _require((spreads > 1e-6).all(), "chain/spreads")
    place = _read_place(arrays, "chain/place")
    if "chain/framing" not in arrays:
        return Chain(tuple(levels), steps, spreads, place, None, format=1)
    chain = Chain(tuple(levels), steps, spreads, place, _read(arrays, "chain/framing", "f", (len(levels), 2)))
    if "chain/ends_at_sacrum" not in arrays:
        drop = _read(arrays, "chain/sacrum_drop", "f", ()) if "chain/sacrum_drop" in arrays else 0
        return replace(chain, format=2, ends_at_sacrum=bool(drop))
    return replace(chain, ends_at_sacrum=bool(_read(arrays, "chain/ends_at_sacrum", "b", ())))


def _read_calibration(arrays: Arrays) -> Calibration:
    values: dict[str, Any] = {}
    for field in fields(Calibration):
        name = f"calibration/{field.name}"
        if field.name in ("risk", "error"):
            regimes = (2,) * (field.name == "risk")
            values[field.name] = _read(arrays, name, "f", (*regimes, 2, N_QUALITY_FEATURES + 1))
        else:
            values[field.name] = _read(arrays, name, "b" if field.type is bool else "f", ()).item()
    return Calibration(**values)


class _StoredVoters(Mapping[tuple[int, int], Voters]):
    """plan: each label's stage and number of points."""

    def __init__(
        self, arrays: Arrays, plan: Mapping[tuple[int, int], tuple[Stage, int]], context: Context
    ) -> None:
        self._arrays, self._plan, self._context = arrays, plan, context
        self._read: dict[tuple[int, int], Voters] = {}

    def __len__(self) -> int:
        return len(self._plan)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return iter(self._plan)

    def __getitem__(self, label: tuple[int, int]) -> Voters:
        if label not in self._read:
            stage, n = self._plan[label]
            with self._context():
                self._read[label] = _read_voters(self._arrays, f"voters{label[0]}.{label[1]}/", n, stage)
        return self._read[label]


def _read_voters(arrays: Arrays, name: str, n: int, stage: Stage) -> Voters:
    rows, columns, tiled = _read(arrays, name + "frame", "i", (3,)).tolist()
    frame = Frame(_read(arrays, name + "frame_mean", "f", (n, 2)), (rows, columns), bool(tiled))
    _require(min(rows, columns) > 2 * stage.margin and can_search(frame, stage), name + "frame")
    _require(not tiled or rows == n * columns, name + "frame")

    pool = _read(arrays, name + "pool", "i", (stage.n_pool, 3))
    extents = kind_extents(haar_kinds(stage.cells, stage.w_patch))
    _require(pool.min() >= 0 and pool[:, 0].max() < len(extents), name + "pool")
    _require((pool[:, 1:] + extents[pool[:, 0]]).max() <= stage.w_patch, name + "pool")
    return Voters(stage, frame, pool, _read_forests(arrays, name, n, stage))


def _read_forests(arrays: Arrays, name: str, n: int, stage: Stage) -> Forests:
    n_splits = _read(arrays, name + "n_splits", "i", (n,)).astype(np.int64)
    _require(0 <= n_splits.min() <= n_splits.max() < stage.n_trees * stage.n_samples, name + "n_splits")
    splits = int(n_splits.sum())
    leaves = splits + n * stage.n_trees
    whole = Forest(
        _read(arrays, name + "is_split", "b", (splits + leaves,)),
        _read(arrays, name + "feature", "u", (splits,)),
        _read(arrays, name + "threshold", "i", (splits,)),
        _read(arrays, name + "mean", "f", (leaves, 2), finite=False),
        _read(arrays, name + "covariance", "f", (-1, 3)),
    )
    _require(whole.feature.max(initial=0) < stage.n_pool, name + "feature")
    _require(np.abs(whole.threshold.astype(np.int64)).max(initial=0) <= MAX_FEATURE, name + "threshold")
    _require(np.abs(whole.mean.astype(np.float32)).max() <= stage.d_max + 0.5, name + "mean")
    xx, xy, yy = whole.covariance.astype(np.float64).T
    enough = len(xx) == leaves or (len(xx) == 0 and stage.voting == "unit")
    _require(enough and (xx > 0).all() and (xx * yy > xy * xy).all(), name + "covariance")
    forests = Forests(whole, n_splits)
    for point, count in enumerate(n_splits):
        # Children come after their parent, so every walk ends.
        parents = np.flatnonzero(forests.span(point, point + 1).is_split)
        _require(
            len(parents) == count and (parents < stage.n_trees + 2 * np.arange(count)).all(),
            name + "is_split",
        )
    return forests
