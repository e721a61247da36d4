"""Folds and flips are tasks: they run on the workers, and a run that is cut short keeps them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jointembed as je
from jointembed import progress
from jointembed.analyses.associate import shapes
from jointembed.analyses.inference import all_pairs, ridge
from jointembed.design import flips
from jointembed.features import kernel, strips
from jointembed.runner import LocalRunner


@pytest.fixture
def study(tmp_path):
    rng = np.random.default_rng(0)
    halves = rng.normal(size=(40, 8, 8))
    np.save(tmp_path / "stack.npy", halves + halves.mT)
    je.import_graphs(tmp_path / "stack.npy", chunk_size=7, output=tmp_path / "graphs.zarr")
    return tmp_path / "graphs.zarr", pd.DataFrame({"y": halves[:, 0, 1] > 0}).rename_axis("graph")


def refuse(*arguments):
    raise AssertionError("The driver did this.")


@pytest.mark.parametrize(
    "verb", ["associate", "associate with few flips", "classify", "classify in strips"]
)
def test_the_driver_leaves_the_work_to_the_workers(study, client, monkeypatch, verb):
    graphs, people = study
    run = getattr(je, verb.split()[0])
    options = {"covariates": people, "permutations": 39 if "few" in verb else 99, "weights": "raw"}
    options |= {} if "associate" in verb else {"folds": 2}
    expected = run(graphs, "y", **options)

    # Patches hold in this process alone.
    monkeypatch.setattr(shapes, "largest_components", refuse)
    monkeypatch.setattr(ridge.Ridge, "learn", refuse)
    monkeypatch.setattr(kernel._KernelProducts, "times", refuse)
    monkeypatch.setattr(flips, "_FEWEST_ENTRIES", 1500)
    if "strips" in verb:
        monkeypatch.setattr(all_pairs, "SMALL_BYTES", 0)
        monkeypatch.setattr(strips, "_NARROWEST", 15)
    found = run(graphs, "y", client=client, **options)
    name = "test_statistic" if "associate" in verb else "probability"
    assert_allclose(found[name], expected[name], atol=1e-3)
    assert_allclose(found.p_value, expected.p_value)


def test_finished_folds_keep_their_flips(study, tmp_path, monkeypatch):
    graphs, people = study
    options = {
        "covariates": people,
        "permutations": 99,
        "folds": 5,
        "checkpoint": tmp_path / "steps",
    }
    expected = je.classify(graphs, "y", **options | {"checkpoint": None})

    def interrupt(activity, done, total):
        if activity == "folds" and done >= 3:
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        je.classify(graphs, "y", client=LocalRunner(1), **options)
    flipped, original = [], ridge.Ridge._flipped_gains
    monkeypatch.setattr(
        ridge.Ridge, "_flipped_gains", lambda *given: flipped.append(1) or original(*given)
    )
    found = je.classify(graphs, "y", **options)
    assert len(flipped) == 2
    assert found.p_value == expected.p_value
    assert_allclose(found.probability, expected.probability)


def test_a_fold_of_a_large_collection_is_saved_before_the_next_begins(study, tmp_path, monkeypatch):
    graphs, people = study
    monkeypatch.setattr(all_pairs, "SMALL_BYTES", 0)
    saved_before, original = [], kernel.KernelMap.fit_folds

    def fit_folds(*given):
        saved_before.append(sum("predictions" in path.name for path in tmp_path.rglob("*")))
        return original(*given)

    monkeypatch.setattr(kernel.KernelMap, "fit_folds", fit_folds)
    options = {"folds": 3, "permutations": 0, "checkpoint": tmp_path / "steps"}
    je.classify(graphs, "y", covariates=people, client=LocalRunner(2), **options)
    assert saved_before == [0, 1, 2, 3]


def test_flips_are_not_reused_for_other_groups_of_vertices(study, tmp_path):
    graphs, people = study
    options = {"covariates": people, "permutations": 99, "by": tmp_path / "groups.zarr"}
    for n_communities in (2, 3):
        je.communities(graphs, n_communities, output=options["by"], overwrite=True)
        found = je.associate(graphs, "y", checkpoint=tmp_path / "steps", **options)
    assert_allclose(found.group_p_value, je.associate(graphs, "y", **options).group_p_value)
