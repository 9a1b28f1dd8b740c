from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

from spec_tests.spine.sample_data import LAYOUT, TINY, mean_error, model, train, training, unseen
from spinefit.errors import InputError
from spinefit.files.models.saving import save_model
from spinefit.parallel import workers
from spinefit.spine.fitting import fit_image
from spinefit.spine.paper.level_models import relative_height
from spinefit.spine.presets import PRESETS
from spinefit.spine.storage import to_arrays

every_preset = pytest.mark.parametrize("preset", PRESETS)


@pytest.fixture
def as_bytes(tmp_path):
    def saved(model):
        save_model(tmp_path / "model.npz", model)
        return (tmp_path / "model.npz").read_bytes()

    return saved


@pytest.fixture(scope="module")
def cluster():
    # Even with no dashboard the scheduler serves HTTP, by default on a fixed port.
    private = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", **private) as own,
        Client(own) as client,
    ):
        yield client


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_a_dask_cluster_gives_the_same_bytes(preset, cluster, as_bytes):
    before = sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert as_bytes(train(training(), preset, executor=cluster.get_executor())) == as_bytes(model(preset))
    assert sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()) > before


@pytest.mark.parametrize(
    "pool", [lambda: workers(2), lambda: ThreadPoolExecutor(3)], ids=["processes", "threads"]
)
def test_jobs_do_not_change_the_bytes(pool, as_bytes):
    with pool() as executor:
        for preset in ("paper", "default"):
            assert as_bytes(train(training(), preset, executor=executor)) == as_bytes(model(preset))


def test_a_level_depends_on_the_seed_and_not_on_the_other_levels_or_the_brightness():
    brighter = replace(training(), images=[image * 3.7 + row for row, image in enumerate(training().images)])
    whole, alone = to_arrays(model())[1], to_arrays(train(brighter, levels=["L3"]))[1]
    assert "voters1.0/mean" not in alone
    for name, array in alone.items():
        assert_array_equal(array, whole[name], err_msg=name)
    other = to_arrays(train(training(), levels=["L3"], seed=1))[1]
    assert not np.array_equal(other["voters2.1/pool"], whole["voters2.1/pool"])


@every_preset
def test_absent_vertebrae_missing_clicks_and_cut_off_images_are_learnt_from(preset):
    examples = training()
    examples.points[:3, LAYOUT.indices([0])] = examples.centres[:3, 0] = np.nan
    examples.points[3:5, LAYOUT.indices([2])] = examples.centres[4:7] = np.nan
    images = [*examples.images[:-1], examples.images[-1][: int(examples.centres[-1, 2, 1])]]
    reports = []
    learnt = train(replace(examples, images=images), preset, progress=lambda *report: reports.append(report))
    assert np.mean([mean_error(fit_image(learnt, i, c).points, truth) for i, c, truth in unseen()]) < 2
    assert reports[-1][1] == reports[-1][2]


@every_preset
def test_three_copies_of_a_flat_image_train_and_fit(preset):
    copies = replace(training().subset([0, 0, 0]), images=[np.zeros((90, 70), np.uint8)] * 3, centres=None)
    image, clicks, _ = unseen()[0]
    assert np.isfinite(fit_image(train(copies, preset), image, clicks).points).all()


def test_frames_scale_with_unfractured_heights():
    examples = training().subset([0, 0, 0])
    sound = relative_height(examples, 0)
    examples.points[:2, LAYOUT.indices([0])] *= 0.5
    labelled = replace(examples, unfractured=np.array([[0, 1, 1], [0, 1, 1], [1, 1, 1]], bool))
    assert [relative_height(e, 0) for e in (examples, labelled)] == pytest.approx([sound / 2, sound])
    assert relative_height(examples, 1) == 1


@every_preset
def test_too_few_images_and_unknown_levels_are_refused(preset):
    with pytest.raises(InputError, match="too few training images: 2"):
        train(training().subset([0, 1]), preset)
    with pytest.raises(InputError, match="no level 'T4'; the layout has L1, L2, L3"):
        train(training(), preset, levels=["T4"])


@pytest.mark.parametrize("seed", [-1, 2**64])
def test_a_seed_that_is_no_key_is_refused(seed):
    with pytest.raises(InputError, match="seed"):
        train(training(), seed=seed)


@every_preset
def test_an_outline_with_no_size_is_refused(preset):
    examples = training()
    examples.points[0] = 5
    with pytest.raises(InputError, match="one place"):
        train(examples, preset)


def test_an_image_that_no_sample_shows_still_counts_in_the_usual_place():
    plain = {"find_spine": False, "calibrate": False}
    few, many = (
        train(training(), "fast", plain | {"stage": TINY["stage"] | {"n_samples": n}}) for n in (2, 60)
    )
    assert [own.place for own in few.level_models.values()] == [
        own.place for own in many.level_models.values()
    ]
