"""The operations of tracking against their loop-by-loop forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spec_tests.oracles import otrf as oracle
from spec_tests.oracles.generator import derive
from spec_tests.oracles.geometry import as_complex, as_pairs
from spec_tests.strategies import generators, keys
from spinefit.conformance.cases import read_cases
from spinefit.conformance.comparison import first_difference
from spinefit.conformance.operation import encode
from tools.golden.mutant import result_of, run
from tools.golden.sample_tracks import OVAL, oval_image, posed


def near_the_middle(rng, count):
    return rng.normal((14, 13, 0), (0.7, 0.7, 0.1), (count, 3))


def examples(rng, count):
    """As an operation takes them, and as the oracle does. Every second one runs the other way round."""
    pairs = [
        (
            oval_image(int(rng.integers(1000)), pose),
            posed(pose, OVAL * (1, (-1) ** k) + rng.normal(0, 0.1, OVAL.shape)),
        )
        for k, pose in enumerate(near_the_middle(rng, count))
    ]
    return [{"image": i, "points": p} for i, p in pairs], [(i.tolist(), as_complex(p)) for i, p in pairs]


@settings(max_examples=8)
@given(generators, st.integers(1, 3))
def test_asm(rng, n_drawn):
    (true, start), (drawn, plain) = near_the_middle(rng, 2), examples(rng, n_drawn)
    image, start = oval_image(1, true), posed(start, OVAL)
    expected = oracle.asm_fit(image.tolist(), as_complex(start), as_complex(OVAL), plain)
    assert np.allclose(
        result_of("asm_fit", image=image, start=start, shape=OVAL, drawn=drawn), as_pairs(expected)
    )
    assert not np.allclose(start, as_pairs(expected))


@given(generators, st.integers(1, 30), keys)
def test_votes(rng, count, key):
    costs = rng.integers(0, 300, (count, 2, 7)) + rng.uniform(size=(count, 2, 7))
    expected = [oracle.landmark_votes(costs[:, j].tolist(), derive(key, j)) for j in range(2)]
    assert result_of("otrf_votes", costs=costs, key=str(key)).tolist() == expected


@settings(max_examples=6)
@given(generators, st.integers(1, 5), keys)
def test_the_voted_shape(rng, count, key):
    poses, (others, plain) = near_the_middle(rng, count), examples(rng, 3)
    frames, shape = [oval_image(k, pose) for k, pose in enumerate(poses)], OVAL * rng.uniform(1.06, 1.15, 2)
    voted, iterations = oracle.otrf_shape([f.tolist() for f in frames], poses, as_complex(shape), plain, key)
    ours = run("otrf_shape", frames=frames, poses=poses, shape=shape, others=others, key=str(key))
    assert np.allclose(ours["shape"], as_pairs(voted)) and ours["iterations"] == iterations > 1


def information(rng, *shape):
    roots = rng.normal(size=(*shape, shape[-1] + 2))
    return roots @ roots.mT


@given(generators, st.integers(1, 12), st.integers(1, 3))
def test_the_robust_smoother(rng, count, width):
    given = {
        "measured": rng.normal(size=(count, width)).cumsum(axis=0),
        "information": information(rng, count, width),
    }
    assert np.allclose(result_of("smooth_robustly", **given), oracle.smooth_robustly(**given), atol=1e-6)


@settings(max_examples=15)
@given(generators, st.integers(6, 10), st.integers(1, 3))
def test_smoothed_poses(rng, count, vertebrae):
    poses = rng.normal(0, (1, 1, 0.1), (count, vertebrae, 3)) + np.outer(range(vertebrae), (3, 30, 0.2))
    given = {"poses": poses, "information": information(rng, count, vertebrae, 3)}
    smoothed = result_of("smooth_poses", **given)
    assert np.allclose(smoothed, oracle.smooth_poses(**given), atol=1e-4) and not np.allclose(smoothed, poses)


@given(generators, st.integers(1, 3))
def test_the_chain_with_many_ties(rng, vertebrae):
    correlations = rng.integers(0, 2, (vertebrae, 3, 3)) * 0.3
    assert np.array_equal(
        result_of("chain_shifts", correlations=correlations), oracle.chain_shifts(correlations)
    )


@given(generators, st.integers(1, 20))
def test_lost_frames(rng, count):
    correlations = rng.choice([0.2, 0.3, 0.4, 0.45, 0.8, 0.9], count)
    assert result_of("lost_frames", correlations=correlations).tolist() == oracle.lost_frames(correlations)


@pytest.mark.parametrize("name", ["facing-left", "facing-right", "top-flagged-early"])
def test_a_spines_motion_follows_from_its_joints(name):
    (case,) = (case for case in read_cases("spine_motion") if case.name == name)
    corners = np.array(case.input["points"]).reshape(-1, 4, 6, 2)[:, :, [[0, 2], [5, 3]]]
    flagged, z = np.array(case.input["flagged"]), corners @ (1, 1j)

    def turns(a, b):
        angles = [run("joint_motion", upper=frame[a], lower=frame[b])["angle_deg"] for frame in corners]
        return np.array(angles), flagged[:, a] | flagged[:, b]

    (segment, unseen), joints, expected = turns(0, 3), [turns(k, k + 1) for k in range(3)], []
    for k, (angles, off) in enumerate(joints):
        forwards, upwards = (
            (z[:, k + 1, :, 0] - z[:, k + 1, :, 1]).sum(axis=1),
            z[:, k, 0, 1] - z[:, k + 1, 0, 1],
        )
        along = (z[:, k].mean(axis=(1, 2)) - z[:, k + 1, 0, 1]) * np.abs(forwards) / forwards
        centres = np.column_stack([along.real, along.imag * np.sign((upwards / forwards).imag)])
        centre = run("centre_of_rotation", angles_deg=angles[~off], centres=centres[~off])
        laxity = result_of("laxity", joint_deg=angles, segment_deg=segment, flagged=off | unseen)
        expected.append([np.ptp(angles[~off]), *centre.values(), laxity])
    sharing = run("motion_sharing", angles_deg=np.array(joints)[:, 0].T, flagged=flagged.any(axis=1))
    expected = [*zip(*expected, strict=True), [np.ptp(segment[~unseen]), *sharing.values()]]
    assert first_difference(list(case.output.values()), encode(expected), 1e-9) is None
