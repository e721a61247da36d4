"""Each batch is saved and counted when it is done, in whatever order that is."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import xarray as xr

import jointembed as je
from jointembed import progress
from jointembed.analyses.links.evaluation.recording import Records
from jointembed.runner import LocalRunner
from tests.cluster.processes import until


@pytest.mark.parametrize("place", ["threads", "workers"])
def test_a_slow_first_batch_keeps_no_other_from_being_saved(place, request, tmp_path):
    graphs = je.simulate_sbm(graphs=8, vertices=20, output=tmp_path / "g")
    options = {"methods": "svd", "ranks": 1, "holdout": 0.2}
    counts = set()

    def n_saved():
        return len(list(tmp_path.glob("saved/**/*-graphs-*.npz")))

    def once_others_are_saved(load):
        until(lambda: n_saved() >= 3, seconds=60)
        return load()

    def source(start, stop):
        load = graphs.source(start, stop)
        return partial(once_others_are_saved, load) if (start, stop) == (0, 1) else load

    def listen(activity, done, total):
        if activity == "predicting links":
            counts.add((done, n_saved()))

    client = LocalRunner(2) if place == "threads" else request.getfixturevalue("client")
    with progress.listening(listen):
        slowed = replace(graphs, source=source)
        links = je.linkpred(slowed, client=client, checkpoint=tmp_path / "saved", **options)
    assert all(done == saved for done, saved in counts)
    assert (8, 8) in counts
    xr.testing.assert_identical(links, je.linkpred(graphs, workers=0, **options))


class LastFirst(LocalRunner):
    def compute(self, tasks, count, activity):
        for position, task in reversed(list(enumerate(tasks))):
            yield position, task()


def test_a_forecast_does_not_depend_on_which_snapshot_is_done_first(stack):
    in_order, last_first = (
        je.linkpred(stack, forecast=2, methods="decay", client=runner)
        for runner in (LocalRunner(2), LastFirst(2))
    )
    xr.testing.assert_identical(last_first, in_order)


def test_pooled_counts_have_the_same_bits_in_any_order():
    def pooled(order):
        records = Records(n_repeats=1, first_graphs=range(3))
        for first in order:
            n_pairs = [0.1, 0.2, 0.3][first]  # a sample's weights, whose sum depends on the order
            records.add(0, first, {"pooled_counts": np.array([[0], [0.5], [0], [n_pairs]])})
        return records.pooled.of_run(0).pairs.tolist()

    assert pooled([2, 1, 0]) == pooled([0, 1, 2]) == [pytest.approx(0.6)]
