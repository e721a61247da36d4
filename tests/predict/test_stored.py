"""Analyses of stored collections: on workers, from the command line, and after a move."""

import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jointembed as je
from jointembed.analyses.inference import refitting


@pytest.fixture
def stored(tmp_path):
    classes = [[3, 0.5], [1, 2.5]]
    graphs = je.simulate_mreg(
        graphs=30, vertices=25, n_components=2, class_loadings=classes, output=tmp_path / "g.zarr"
    )
    je.embed(graphs, 2, output=tmp_path / "fit.zarr")
    return tmp_path / "fit.zarr"


@pytest.mark.parametrize("small_bytes", [0, refitting.SMALL_BYTES])
def test_workers_give_the_same_folds(stored, client, monkeypatch, small_bytes):
    here = je.regress(stored, "trait", folds=3, workers=0)
    monkeypatch.setattr(refitting, "SMALL_BYTES", small_bytes)
    there = je.regress(stored, "trait", folds=3, client=client)
    assert there.attrs["refitted"]
    assert_allclose(there["predicted"], here["predicted"], atol=1e-4)


def test_a_missing_collection_is_reported_and_can_be_named(stored, tmp_path):
    (tmp_path / "g.zarr").rename(tmp_path / "moved.zarr")
    with pytest.raises(je.InputError, match=r"--graphs.*--no-refit"):
        je.classify(stored, "class")
    assert "without refitting" in je.info(je.classify(stored, "class", refit=False))
    assert je.classify(stored, "class", graphs=tmp_path / "moved.zarr", folds=2).attrs["refitted"]


def test_another_collection_is_not_taken_for_the_source(stored, tmp_path):
    je.simulate_mreg(graphs=30, vertices=25, seed=1, output=tmp_path / "g.zarr", overwrite=True)
    with pytest.raises(je.InputError, match=r"has changed.*--no-refit"):
        je.regress(stored, "trait")
    with pytest.raises(je.InputError, match="not those of the fit"):
        je.regress(stored, "trait", graphs=tmp_path / "g.zarr")


def test_commands_with_covariates_given_late(cli, stored, tmp_path):
    fit = je.open_result(stored)
    table = pd.DataFrame({"Full IQ": fit["trait"].values, "id": fit["graph"].values})
    table["group"] = ["patient", "control"] * 15
    table[28::-1].to_csv(tmp_path / "late.csv", index=False)  # reversed, and without graph 29
    late = "fit.zarr", "--covariates", "late.csv", "--id-column", "id", "--folds", 2

    done = cli("regress", *late, "--target", "Full IQ", "-o", "r.zarr")
    expected = je.regress(fit.isel(graph=slice(29)), "trait", refit=False)
    assert "Used 29 of 30 graphs" in done.stdout
    assert_allclose(xr.open_zarr(tmp_path / "r.zarr")["f_p_value"], expected["f_p_value"])
    assert "stability" in cli("interpret", "r.zarr", "--resamples", 2).stdout

    cli("classify", *late, "--target", "group", "-o", "c.csv")
    classes = pd.read_csv(tmp_path / "c.csv")
    assert (classes["predicted"] == classes["observed"]).mean() > 0.85
