"""A result means the same however xarray has sorted or transposed it."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jointembed as je
from jointembed.formats.objects import as_graphs
from jointembed.store.collections import write_collection
from tests.embedding import naive

FITS = {
    "joint": {},
    "centred": {"center": True},
    **{method: {"method": method} for method in ("greedy", "mase", "omnibus", "eigenmap", "pca")},
}


def shuffled(result):
    rng = np.random.default_rng(0)
    return result.isel({dim: rng.permutation(size) for dim, size in result.sizes.items()})


EDITS = {
    "sorted": lambda result: result.sortby([d for d in ("vertex", "graph") if d in result.dims]),
    "transposed": lambda result: result.transpose(),
    "reversed": lambda result: result.isel(dict.fromkeys(result.dims, slice(None, None, -1))),
    "shuffled and transposed": lambda result: shuffled(result).transpose(),
}


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    """Neither the ids nor the vertices are in alphabetical order."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("reordered")
    names = [f"v{k}" for k in rng.permutation(12)]
    labels = {
        "graph": [f"g{k}" for k in rng.permutation(30)],
        "row": names,
        "col": names,
        "score": ("graph", rng.normal(size=30)),
        "kind": ("graph", ["a", "b", "c"] * 10),
        "side": ("row", ["left", "right"] * 6),
    }
    stack = np.abs(naive.planted(m=30, n=12, noise=0.3)[0])
    return write_collection(
        as_graphs(xr.DataArray(stack, labels, ("graph", "row", "col"))), str(folder / "g.zarr")
    )


@pytest.fixture(scope="module")
def fit(graphs):
    return je.embed(graphs, 3, center=True)


@pytest.mark.parametrize("name", FITS)
def test_projection_gives_the_fits_own_features(graphs, name):
    def projected(given):  # a list of edges has no order to restore
        return je.project(given, graphs).drop_dims("principal_edge", errors="ignore")

    fit = je.embed(graphs, 3, **FITS[name])
    expected = projected(fit)
    np.testing.assert_allclose(expected["features"], fit["features"], atol=1e-3)
    for edit in EDITS.values():
        xr.testing.assert_identical(projected(edit(fit)), expected)
        assert je.info(edit(fit), details=True) == je.info(fit, details=True)


def test_analyses_of_a_fit(fit):
    analyses = [
        lambda given: je.regress(given, "score", adjust="kind", folds=2, permutations=49),
        lambda given: je.classify(given, "kind", folds=2, permutations=49),
        lambda given: je.interpret(given, resamples=2),
    ]
    for analyse in analyses:
        result = analyse(fit)
        for edit in EDITS.values():
            xr.testing.assert_identical(analyse(edit(fit)), result)
            assert je.info(edit(result), details=True) == je.info(result, details=True)


def test_the_effect_of_a_regression(fit):
    regression = je.regress(fit, "score", adjust="kind", refit=False)
    expected = je.interpret(regression, resamples=2)
    for edit in EDITS.values():
        xr.testing.assert_identical(je.interpret(edit(regression), resamples=2), expected)
    with pytest.raises(je.InputError, match="whole regression"):
        je.interpret(regression.isel(term=[0, 3, 4]))


def test_predicted_links():
    links = je.linkpred(je.simulate_sbm(graphs=3, vertices=30), methods="svd,mean", holdout=0.3)
    for edit in EDITS.values():
        pd.testing.assert_frame_equal(je.top_edges(edit(links)), je.top_edges(links))
        assert je.info(edit(links), details=True) == je.info(links, details=True)


def test_the_report(fit, tmp_path):
    results = [fit, je.regress(fit, "score", refit=False), je.interpret(fit, resamples=0)]
    je.report(results, tmp_path / "a.html")
    je.report(map(EDITS["shuffled and transposed"], results), tmp_path / "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_a_reordered_fit_keeps_its_meaning_through_a_file(graphs, fit, tmp_path):
    shuffled(fit).transpose().to_netcdf(tmp_path / "fit.nc")
    np.testing.assert_allclose(
        je.project(tmp_path / "fit.nc", graphs)["features"], fit["features"], atol=1e-3
    )


def test_refits_use_the_fits_order_of_vertices(graphs):
    array = graphs.to_xarray().compute()
    fit = je.embed(array, 2)
    with warnings.catch_warnings(action="error"):
        turned = je.interpret(fit, graphs=array.sortby(["row", "col"]), resamples=3)
    np.testing.assert_allclose(
        turned["stability"], je.interpret(fit, graphs=array, resamples=3)["stability"], atol=1e-4
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda fit: fit.isel(vertex=slice(1, None)), "vertices or edges were taken out"),
        (lambda fit: fit.isel(mean_edge=slice(1, None)), "vertices or edges were taken out"),
        (lambda fit: fit.drop_vars("components"), "has no 'components'"),
        (lambda fit: fit.drop_vars("mean_weight"), "has no 'mean_weight'"),
        (lambda fit: fit.assign(components=fit["components"] * np.nan), "must be finite"),
        (lambda fit: fit.drop_attrs(), "kind 'embedding'"),
    ],
)
def test_a_damaged_fit_is_refused(graphs, fit, damage, message):
    with pytest.raises(je.InputError, match=message):
        je.project(damage(fit), graphs)


@pytest.mark.parametrize(
    "thing", [xr.Dataset(), xr.Dataset(attrs={"kind": "x"}), xr.DataArray([1]), 3]
)
def test_what_is_not_a_result_is_refused(thing, tmp_path):
    for verb in (je.info, lambda each: je.report([each], tmp_path / "page.html")):
        with pytest.raises(je.InputError, match="is not a result"):
            verb(thing)


def test_part_of_a_result_is_refused(fit):
    with pytest.raises(je.InputError, match="taken out"):
        je.info(fit[["residual"]])


def test_a_mean_graph_that_has_lost_its_order_is_refused(graphs):
    fit, needed = (
        je.embed(graphs, 2, center=True),
        ["components", "mean_row", "mean_col", "mean_weight"],
    )
    np.testing.assert_allclose(je.project(fit[needed], graphs).features, fit.features, atol=1e-4)
    with pytest.raises(je.InputError, match="sorted without `position_of_vertex`"):
        je.project(fit.isel(vertex=slice(None, None, -1))[needed], graphs)
