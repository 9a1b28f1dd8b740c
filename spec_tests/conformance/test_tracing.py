"""`--trace` records what the fit or the training really did."""

import re
import shlex
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from spinefit.cli.main import app
from spinefit.clm.frame import reference_image
from spinefit.clm.views import resample_views
from spinefit.conformance import tracing
from spinefit.conformance.areas.clm import to_trees
from spinefit.conformance.areas.spine import trained
from spinefit.conformance.cases import read_cases
from spinefit.conformance.operation import encode
from spinefit.conformance.registry import Selection, select_cases
from spinefit.conformance.tracing import write_training
from spinefit.files.models.saving import save_model
from spinefit.layout import Layout
from spinefit.parallel import no_progress
from spinefit.spine.examples import Examples, facing_one_way, mirrored
from spinefit.spine.fitting import fit_image
from spinefit.spine.learning import plan_stages
from spinefit.spine.searching import search
from tools.golden.areas.models import LAYOUT, training
from tools.golden.areas.posterior import whole
from tools.golden.sample_data import painted, spines
from tools.golden.sample_votes import WEDGE

TRUTH = spines(2, 1, 3)[0]
IMAGE, CLICKS = np.pad(painted(9, TRUTH), 40, "reflect").astype(np.uint8), LAYOUT.centres(TRUTH) + 40.7


def small_model(layout=LAYOUT, level=1, w_frame=18.0, **settings):
    given = training(layout, [level], n_samples=30)
    given.settings.update(settings)
    given.settings["stages"][1]["w_frame"] = w_frame
    return trained(given)


@pytest.mark.parametrize(
    ("options", "clicks"),
    [
        ({}, CLICKS),
        ({}, CLICKS - 62),
        ({}, CLICKS + 70),
        ({"layout": Layout.single_object(3), "level": 0, "w_frame": 40.0}, CLICKS[1:2]),
        ({"estimator": "posterior", "combiner": "fused", "share_forests": True}, CLICKS),
    ],
    ids=["paper", "over the top left", "over the bottom right", "tiled", "posterior"],
)
def test_cases_hold_the_fits_own_images_and_votes(options, clicks, tmp_path):
    model, searches = small_model(**options), []
    fitted = fit_image(model, IMAGE, clicks, trace=lambda _, search: searches.append(search))
    tracing.write_search(tmp_path, "a", model, IMAGE, *searches)
    ((level, steps),) = searches[0].levels.items()
    outputs = {case.id: case.output for case in select_cases(Selection(folder=tmp_path))}
    for number, step in enumerate(steps):
        name, voters = f"a.level{level}.stage{number}", step.voters
        levels = reference_image(IMAGE, step.votes.pose, step.votes.points, voters.frame, voters.stage)
        assert outputs[f"reference_image/{name}"]["levels"] == levels.tolist()
        for point, votes in enumerate(step.votes.maps):
            assert outputs[f"accumulate_votes/{name}.point{point}"]["maps"] == [votes.tolist()]
    if step.matching:
        points = step.votes.pose(np.array(outputs[f"match_shape/{name}"]["points"]))
        np.testing.assert_allclose(
            fitted.points[6:12] if model.layout.is_spine else fitted.points,
            points[6:12] if model.layout.is_spine else points,
        )


@pytest.mark.parametrize("click_sd_factor", [1.0, 4.0], ids=["clicks", "the finder's centres"])
def test_the_defaults_steps_lead_to_the_searchs_own_result(click_sd_factor, tmp_path):
    given, scan = whole.default_training(whole.LAYOUT, [0, 1, 2]), whole.unseen(6, {1: 0.4 * WEDGE})
    given.settings["stages"][1]["fracture_weight"] = 28.0
    model = trained(given)
    found = search(model, scan["image"], scan["clicks"], None, click_sd_factor)
    tracing.write_search(tmp_path, "a", model, scan["image"], found)
    outputs = {case.id: case.output for case in select_cases(Selection(folder=tmp_path, tiers=["default"]))}
    for id_, points in zip(
        ("start_levels/a", "estimate_shapes/a.stage0", "estimate_shapes/a.stage1"),
        (found.start, *found.stage_points),
        strict=True,
    ):
        np.testing.assert_allclose(outputs[id_]["points"][:18], points[:18], atol=1e-5)
    log_odds = np.array(outputs["weigh_fractures/a.stage1"]["log_odds"], float)
    np.testing.assert_allclose(log_odds, found.fracture_log_odds, atol=1e-5)


@pytest.mark.parametrize(
    ("given", "forest", "plan", "prior"),
    [
        (training(LAYOUT, [1], n_samples=30), "train_forest", "plan_views", "build_level"),
        (
            whole.default_training(whole.LAYOUT, [1], n_samples=60),
            "train_random_forest",
            "plan_fractured_views",
            "shape_prior",
        ),
    ],
    ids=["paper", "default"],
)
def test_a_trainings_cases_hold_the_models_own_shapes_and_trees(given, forest, plan, prior, tmp_path):
    given.points[0], given.images[0] = mirrored(given.points[0], given.images[0]), given.images[0][:, ::-1]
    model, examples = trained(given), Examples(given.images, given.points, given.layout)
    write_training(tmp_path, examples, model)
    outputs = {case.id: case.output for case in select_cases(Selection(folder=tmp_path))}
    own = model.level_models[1]
    np.testing.assert_allclose(outputs[f"{prior}/training.level1"]["variances"], own.shape.variances)
    np.testing.assert_allclose(outputs["build_level/training.level1"]["anchors"], own.anchors)
    for (owner, number), voters in model.voters.items():
        name = f"training.level{owner}.stage{number}"
        np.testing.assert_allclose(outputs[f"{plan}/{name}"]["frame"]["mean"], voters.frame.mean)
        assert outputs[f"haar_pool/{name}"]["pool"] == voters.pool.tolist()
        assert outputs[f"{forest}/{name}.point0"]["trees"] == encode(to_trees(voters.forests.span(0, 1)))
    examples = facing_one_way(examples)
    views = next(plan_stages(examples, owner, model.settings, model.seed))
    (references,), _ = resample_views([views], examples.images, None, no_progress)
    seen = {id_: output["levels"] for id_, output in outputs.items() if ".stage0.view" in id_}
    assert len(seen) == 1 + bool(views.warps)
    assert all(levels == references[int(id_.rpartition("view")[2])].tolist() for id_, levels in seen.items())


def test_large_forests_are_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(tracing, "MAX_NODES", 1)
    model = small_model()
    fit_image(model, IMAGE, CLICKS, trace=partial(tracing.write_search, tmp_path, "a", model))
    assert [case.name for case in read_cases("accumulate_votes", tmp_path)] == [
        "a.level1.stage0.point0",
        "a.level1.stage1.point0",
    ]


def test_the_manuals_example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/verifying.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    save_model(Path("model.npz"), small_model())
    Image.fromarray(IMAGE).save("image.png")
    Path("image.centres.pts").write_text(
        "version: 1\nn_points: 3\n{\n" + "".join(f"{x} {y}\n" for x, y in CLICKS) + "}\n"
    )
    fit, verify = (
        shlex.split(line)
        for line in re.findall(r"^spinefit ((?:fit|verify) .*trace\b.*)$", page, re.MULTILINE)
    )
    assert CliRunner().invoke(app, fit).exit_code == 0
    result = CliRunner().invoke(app, [*verify[:-2], sys.executable, "-m", *verify[-2:]])
    assert result.exit_code == 0 and "match_shape" in result.stdout
