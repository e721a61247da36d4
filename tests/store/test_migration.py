"""The rules by which format 1 is brought up to date. tests/released opens every kind of it."""

import json
import tarfile
from pathlib import Path

import pytest
import xarray as xr

import jointembed as je
from jointembed import layout, schema
from jointembed.store.results import as_result, restored

RELEASED = Path(__file__).parents[1] / "released"
# One result of each kind that both formats have.
NAMES = ["joint.zarr", "regression.zarr", "classes.zarr", "effect.zarr", "links.zarr"]


def unpack(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp(release)
    with tarfile.open(RELEASED / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def format_1(tmp_path_factory):
    return unpack("b51101c", tmp_path_factory)


@pytest.fixture(scope="module")
def format_2(tmp_path_factory):
    return unpack("deb55c1", tmp_path_factory)


def plain(path):
    return xr.open_zarr(path, chunks=None)


@pytest.mark.parametrize("name", NAMES)
def test_opening_only_adds_and_invents_no_figure(format_1, name):
    stored, opened = plain(format_1 / name), je.open_result(format_1 / name)
    added = {*layout.POSITIONS.values(), "f_p_value"}
    assert set(opened.variables) - added == set(stored.variables)
    assert "f_p_value" not in opened or opened["f_p_value"] == stored["p_value"]
    xr.testing.assert_equal(opened[list(stored.data_vars)], stored)
    changed = [key for key, value in stored.attrs.items() if opened.attrs[key] != value]
    assert changed == ["source"]


@pytest.mark.parametrize("name", NAMES)
def test_an_analysis_sees_the_settings_and_attributes_of_format_2(format_1, format_2, name):
    later = plain(format_2 / name)
    for result in (as_result(format_1 / name), restored(plain(format_1 / name))):
        assert schema.settings(result).keys() == schema.settings(restored(later)).keys()
        assert schema.embedding_settings(result).keys() == schema.embedding_settings(later).keys()
        # The levels belong to a stored model, and only some results read a table.
        assert result.attrs.keys() >= later.attrs.keys() - {"predictor_levels", "tables"}


@pytest.mark.parametrize("name", NAMES)
def test_plain_xarray_gives_the_same_and_a_second_time_changes_nothing(format_1, name):
    given = plain(format_1 / name)
    result = as_result(given)
    xr.testing.assert_identical(result, as_result(format_1 / name))
    xr.testing.assert_identical(as_result(result), result)
    xr.testing.assert_identical(given, plain(format_1 / name))


@pytest.mark.parametrize("name", ["regression.zarr", "regression.nc", "effect.zarr"])
def test_the_tables_of_an_effect_say_which_pattern_they_are_of(format_1, format_2, name):
    assert je.open_result(format_1 / name).attrs["pattern"] == "coefficients"
    assert je.open_result(format_2 / "regression.zarr").attrs["pattern"] == "forward"


@pytest.mark.parametrize("name", ["patterns.zarr", "regression-on-pca.zarr"])
def test_a_result_without_an_effect_has_no_pattern(format_1, name):
    assert "pattern" not in je.open_result(format_1 / name).attrs


def test_a_baseline_is_refitted_as_it_ran_and_shown_as_it_was_recorded(format_1):
    recorded = schema.settings(je.open_result(format_1 / "idle-pca.zarr"))
    ran = schema.settings(as_result(format_1 / "idle-pca.zarr"))
    assert (ran["max_passes"], ran["tolerance"]) == (None, 1e-5)
    assert (recorded["max_passes"], recorded["tolerance"]) != (None, 1e-5)


def test_a_later_result_of_an_earlier_fit_gets_the_fits_later_settings(format_1, format_2):
    of_fit = plain(format_1 / "joint.zarr").attrs["settings"]
    regression = plain(format_2 / "regression.zarr").assign_attrs(embedding_settings=of_fit)
    settings = schema.embedding_settings(as_result(regression))
    assert settings == json.loads(of_fit) | {
        "loss": "squared",
        "vertex_effects": False,
        "where": [],
    }


def test_a_collection_is_undirected_and_has_no_history(format_1):
    attrs = je.open_graphs(format_1 / "dense.zarr").attrs
    assert (attrs["directed"], attrs["history"]) == (0, "{}")


def test_an_earlier_result_finds_the_collection_at_the_corresponding_place(format_1, format_2):
    for folder in (format_1, format_2):
        assert je.open_result(folder / "centred.nc").attrs["source"] == str(folder / "dense.zarr")
        in_job = je.open_result(folder / "finished/regression.zarr")
        assert in_job.attrs["source"] == str(folder / "finished/graphs.zarr")
