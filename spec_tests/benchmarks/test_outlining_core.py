"""The `paper` preset at the paper's size: the L1 to L3 model of the phantom, with 123 points."""

from collections import defaultdict
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np
import pytest

from spinefit.clm.training import train_point
from spinefit.clm.voting import cast_votes
from spinefit.geometry.similarity import fit_similarity
from spinefit.phantom.dxa import dxa_layout, make_dxa
from spinefit.spine.examples import Examples
from spinefit.spine.fitting import fit_image
from spinefit.spine.presets import choose_settings
from spinefit.spine.training import train_model

LEVELS = ("L1", "L2", "L3")
FINE = (1, 1)  # L2's second stage
FORESTS_GROWN = 3


class FewForests(Executor):
    """Grows a few full forests a stage. The other points get copies, which cost as much to walk."""

    def __init__(self):
        self.forests, self.last_task = defaultdict(list), None

    def submit(self, function, *task):
        future = Future()
        future.set_result(self.forest(task) if function is train_point else function(*task))
        return future

    def forest(self, task):
        forests, self.last_task = self.forests[task[2]], task
        forests.append(train_point(*task) if len(forests) < FORESTS_GROWN else forests[-FORESTS_GROWN])
        return forests[-1]


@pytest.fixture(scope="module")
def trained():
    """A model with the covariances that any voting style needs, and the task of one fine forest."""
    phantoms, executor = [make_dxa(0, index, LEVELS) for index in range(20)], FewForests()
    examples = Examples(
        [p.image for p in phantoms], np.array([p.points for p in phantoms]), dxa_layout(LEVELS)
    )
    settings = choose_settings("paper", examples, {"stage": {"voting": "weighted"}})
    return train_model(examples, settings, ["L2"], executor=executor), executor.last_task


@pytest.fixture(scope="module")
def patient():
    return make_dxa(1, 0, LEVELS)


def with_voting(model, style):
    stages = tuple(replace(stage, voting=style) for stage in model.settings.stages)
    voters = {label: replace(own, stage=stages[label[1]]) for label, own in model.voters.items()}
    return replace(model, settings=replace(model.settings, stages=stages), voters=voters)


def test_search_time_of_one_model(benchmark, trained, patient):
    """The headline: resampling, voting and Algorithm 1 in both stages."""
    arguments = with_voting(trained[0], "unit"), patient.image, patient.centres
    fit = benchmark.pedantic(fit_image, arguments, rounds=10, warmup_rounds=1)
    benchmark.extra_info["search_ms"] = fit.levels[0].search_ms
    assert np.isfinite(fit.points).all(axis=1).sum() == 41


@pytest.mark.parametrize(("style", "rounds"), [("unit", 10), ("weighted", 10), ("gaussian", 2)])
def test_second_stage_voting(benchmark, trained, patient, style, rounds):
    """Resampling and feature maps included."""
    voters = with_voting(trained[0], style).voters[FINE]
    pose = fit_similarity(voters.frame.mean, patient.points)
    arguments = voters, patient.image, pose, pose.inverse()(patient.points)
    votes = benchmark.pedantic(cast_votes, arguments, rounds=rounds, warmup_rounds=1)
    assert len(votes.maps) == 123
    assert style == "weighted" or votes.maps.sum() == pytest.approx(123 * 15 * 21 * 21)


def test_train_one_forest(benchmark, trained):
    """3,200 samples, a pool of 1,500 features, 15 trees and 200 features a node; features included."""
    forest = benchmark.pedantic(train_point, trained[1], rounds=3)
    benchmark.extra_info["nodes"] = len(forest.is_split)
    assert forest.n_trees == 15
