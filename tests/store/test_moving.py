"""A study's folder can be moved or copied, and its results still find their collection."""

import json
import re
import shutil
import uuid

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jointembed as je
from jointembed.store.location import files_in, filesystem, joined, relative, remove

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")

FEW = ("--folds", 2, "--permutations", 19)
COMMANDS = {
    "regress": ("--target", "score", *FEW),
    "classify": ("--target", "kind", *FEW),
    "interpret": ("--resamples", 2),
    "changes": (),
}


def write_graphs(folder, name="stack.npy", seed=0, n_graphs=24):
    rng = np.random.default_rng(seed)
    h = rng.uniform(size=8)
    noise = rng.normal(size=(n_graphs, 8, 8)) / 20
    loadings = np.linspace(1, 2, n_graphs)[:, None, None]
    np.save(folder / name, loadings * np.outer(h, h) + noise + noise.transpose(0, 2, 1))
    return folder / name


def import_study(folder, seed=0):
    stack = write_graphs(folder, seed=seed)
    options = {"covariates": folder / "traits.csv", "id_column": "graph", "overwrite": True}
    return je.import_graphs(stack, output=folder / "data/graphs.zarr", **options)


@pytest.fixture
def study(tmp_path):
    """Its table looks like one that jointembed wrote, and so could be replaced."""
    folder = tmp_path / "study"
    folder.mkdir()
    traits = {
        "graph": range(24),
        "predicted": 0,
        "score": np.arange(24.0) % 7,
        "kind": [*"ab"] * 12,
    }
    pd.DataFrame(traits).to_csv(folder / "traits.csv", index=False)
    graphs = import_study(folder)
    for name in ("fit.zarr", "fit.nc"):
        je.embed(graphs, 1, output=folder / "results" / name)
    return folder


@pytest.fixture
def copy(study):
    return shutil.copytree(study, study.with_name("copy"))


def source_of(path):
    return je.open_result(path).attrs["source"]


def collection_in(folder):
    return f"{folder}/data/graphs.zarr"


def test_commands_give_the_same_figures_after_a_copy_and_a_move(study, cli, tmp_path):
    def analyse(folder, fit):
        results = {}
        for verb, options in COMMANDS.items():
            output = f"{folder}/{verb}.zarr"
            cli(verb, f"{folder}/results/{fit}", *options, "-o", output, "--overwrite")
            results[verb] = je.open_result(tmp_path / output)
            assert results[verb].attrs["source"] == collection_in(tmp_path / folder)
            assert results[verb].attrs["refitted"] or verb == "changes"
        return results

    before = analyse("study", "fit.zarr")
    shutil.copytree(study, tmp_path / "copy")
    import_study(study, seed=1)
    copied = analyse("copy", "fit.nc")
    (tmp_path / "copy").rename(tmp_path / "moved")
    moved = analyse("moved", "fit.zarr")
    for verb, expected in before.items():
        for result in (copied[verb], moved[verb]):
            xr.testing.assert_equal(result, expected)
            assert result.attrs["warnings"] == expected.attrs["warnings"]

    (tmp_path / "moved").rename(tmp_path / "last")
    cli("interpret", "last/regress.zarr", "--resamples", 1, "-o", "effect.zarr")
    assert "stability" in je.open_result(tmp_path / "effect.zarr")
    cli("report", "last/results/fit.nc", "-o", "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r">\s*graphs\.zarr\s*<", page)  # the collection has a section of its own


@pytest.mark.parametrize("name", ["fit.zarr", "fit.nc"])
def test_a_copy_uses_its_own_collection_while_that_is_the_right_one(study, copy, name):
    fit = copy / "results" / name
    assert source_of(fit) == collection_in(copy)
    assert source_of(study / "results" / name) == collection_in(study)
    later = write_graphs(copy, "later.npy", seed=2, n_graphs=2)
    je.import_graphs(later, output=collection_in(copy), append=True)
    assert source_of(fit) == collection_in(copy)
    import_study(copy, seed=1)
    assert source_of(fit) == collection_in(study)


def test_a_result_that_is_moved_alone_finds_its_collection_where_it_was(study, tmp_path):
    alone = shutil.move(study / "results/fit.zarr", tmp_path / "fit.zarr")
    assert source_of(alone) == collection_in(study)
    assert je.interpret(alone, resamples=1).attrs["refitted"]


def test_a_collection_that_is_nowhere_is_named_as_it_was_recorded(study, copy):
    for folder in (study, copy):
        shutil.rmtree(folder / "data")
    with pytest.warns(je.JointEmbedWarning, match="study/data/graphs.zarr is gone"):
        assert not je.interpret(copy / "results/fit.zarr", resamples=1).attrs["refitted"]


@pytest.mark.parametrize(
    ("opener", "name"), [(xr.open_zarr, "fit.zarr"), (xr.load_dataset, "fit.nc")]
)
def test_what_plain_xarray_opened_finds_it_too(copy, opener, name):
    fit = opener(copy / "results" / name).sortby("score")
    assert je.interpret(fit, resamples=1).attrs["source"] == collection_in(copy)
    with pytest.raises(je.InputError, match="what its input was made from"):
        je.interpret(fit, output=copy / "data/graphs.zarr/patterns.zarr")


def save_as_earlier_releases_did(fit, path, format_version=2):
    """With no relative paths and no digest of the ids. Format 1 has no layout either."""
    saved = je.open_result(fit).assign_attrs(format_version=format_version)
    del saved.attrs["source_ids"]
    if format_version == 1:
        saved = saved.drop_vars(["position_of_graph", "position_of_vertex"])
        del saved.attrs["layout"]
    saved.to_netcdf(path)
    assert "relative_paths" not in xr.load_dataset(path).attrs
    return path


def test_a_result_with_only_an_absolute_path_guesses_once_that_fails(study, tmp_path):
    save_as_earlier_releases_did(study / "results/fit.zarr", study / "results/saved.nc")
    copy = shutil.copytree(study, tmp_path / "copy")
    saved = copy / "results/saved.nc"
    assert source_of(saved) == collection_in(study)
    for fit in (saved, je.open_result(saved)):
        with pytest.raises(je.InputError, match="what its input was made from"):
            je.interpret(fit, output=copy / "data/graphs.zarr/patterns.zarr")
    shutil.rmtree(study)
    je.simulate_sbm(graphs=2, vertices=8, output=copy / "results/graphs.zarr")  # nearer, and wrong
    assert source_of(saved) == collection_in(copy)


IDS = [f"s{number}" for number in range(24)]
SWAPPED = [*IDS[:9], IDS[12], *IDS[10:12], IDS[9], *IDS[13:]]


def import_under(ids, stack, output, **options):
    """The table's rows name the stack's graphs in order. A chunk has one graph."""
    table = stack.with_suffix(".csv")
    pd.DataFrame({"id": ids, "score": [int(id_[1:]) for id_ in ids]}).to_csv(table, index=False)
    options = options or {"overwrite": True, "chunk_size": 1}
    graphs = je.import_graphs(stack, covariates=table, id_column="none", output=output, **options)
    assert graphs.ids[-len(ids) :].tolist() == ids
    return graphs


def refitted(fit, **options):
    return je.regress(fit, "score", folds=2, permutations=0, **options)


@pytest.mark.parametrize(
    ("format_version", "where"),
    [(None, []), (None, ["score>1"]), (2, []), (1, ["score>1"])],
    ids=["digest-whole", "digest-part", "format 2-whole", "format 1-part"],
)
def test_a_collection_with_two_ids_swapped_is_not_the_fits(tmp_path, format_version, where):
    study = tmp_path / "study"
    study.mkdir()
    stack, fit = write_graphs(tmp_path), study / "fit.nc"
    je.embed(import_under(IDS, stack, collection_in(study)), 1, where=where, output=fit)
    if format_version:
        fit = save_as_earlier_releases_did(fit, study / "saved.nc", format_version)
    expected = refitted(fit)
    assert expected.attrs["refitted"]

    def assert_refitted_on(collection, fit):
        result = refitted(fit)
        assert result.attrs["source"] == collection
        xr.testing.assert_equal(result["predicted"], expected["predicted"])

    # Where a guess would look first, and then in a copy of the study.
    swapped = import_under(SWAPPED, stack, study / "graphs.zarr")
    assert_refitted_on(collection_in(study), fit)
    copy = shutil.copytree(study, tmp_path / "copy")
    import_under(SWAPPED, stack, collection_in(copy))
    assert_refitted_on(collection_in(study), copy / fit.name)
    for given in (swapped.path, swapped.to_xarray()):
        with pytest.raises(je.InputError, match="not those of the fit"):
            refitted(fit, graphs=given)

    later = write_graphs(tmp_path, "later.npy", n_graphs=2)
    moved = study.rename(tmp_path / "moved")
    import_under(["s24", "s25"], later, collection_in(moved), append=True)
    assert_refitted_on(collection_in(moved), moved / fit.name)

    # In the recorded place itself, and after an append.
    copy.rename(study)
    import_under(["s24", "s25"], later, collection_in(study), append=True)
    with pytest.raises(je.InputError, match="does not have the fit's graphs under the same ids"):
        refitted(fit)


@pytest.mark.parametrize("is_earlier", [False, True])
def test_swapped_ids_of_graphs_with_equal_totals_are_caught(tmp_path, is_earlier):
    stack, fit = write_graphs(tmp_path), tmp_path / "fit.nc"
    matrices = np.load(stack)
    matrices[12] = matrices[9, ::-1, ::-1]
    np.save(stack, matrices)
    je.embed(import_under(IDS, stack, collection_in(tmp_path)), 1, output=fit)
    if is_earlier:
        fit = save_as_earlier_releases_did(fit, tmp_path / "saved.nc")
    regression = refitted(fit, where="score>1")
    import_under(SWAPPED, stack, collection_in(tmp_path))
    for result in (fit, regression):
        with pytest.raises(je.InputError, match="not those of the fit"):
            je.interpret(result, graphs=collection_in(tmp_path), resamples=1)


@pytest.mark.parametrize("name", ["fit.zarr", "saved.nc"])
def test_a_copy_whose_collection_was_replaced_says_so(study, tmp_path, name):
    save_as_earlier_releases_did(study / "results/fit.zarr", study / "results/saved.nc")
    moved = study.rename(tmp_path / "moved")
    import_study(moved, seed=1)
    (warning,) = json.loads(je.interpret(moved / "results" / name, resamples=1).attrs["warnings"])
    assert warning.startswith(f"The collection {collection_in(moved)} has changed since")


@pytest.mark.parametrize("output", ["data/graphs.zarr/x.zarr", "data", "traits.csv"])
def test_an_opened_result_of_a_copy_protects_the_original(study, copy, output):
    fit = je.open_result(copy / "results/fit.zarr")
    for given in (fit, fit.isel(graph=slice(20)).drop_encoding()):
        with pytest.raises(je.InputError, match="what its input was made from"):
            je.interpret(given, output=study / output, overwrite=True)


def test_an_opened_collection_of_a_copy_protects_the_originals_table(study, copy):
    graphs = je.open_graphs(collection_in(copy))
    with pytest.raises(je.InputError, match="what its input was made from"):
        je.embed(graphs, 1, output=study / "traits.csv", overwrite=True)
    later = write_graphs(copy, "later.npy", n_graphs=2)
    je.import_graphs(later, output=collection_in(copy), append=True)
    assert "possible_paths" not in xr.open_zarr(collection_in(copy)).attrs


@pytest.mark.parametrize("output", ["data/graphs.zarr/x.zarr", "data", "traits.csv"])
@pytest.mark.parametrize("folder", ["copy", "study"])
def test_what_a_copy_was_made_from_is_protected_in_both_places(copy, cli, folder, output):
    command = "interpret", copy / "results/fit.nc", "-o", f"{folder}/{output}", "--overwrite"
    assert "what its input was made from" in cli(*command, fails=True).stderr


def test_tables_are_named_where_they_are(study, tmp_path):
    table = {"covariates": study / "traits.csv", "id_column": "graph"}
    je.interpret(study / "results/fit.nc", resamples=0, output=study / "results/p.zarr", **table)
    moved = study.rename(tmp_path / "moved")
    later = write_graphs(moved, "later.npy", n_graphs=2)
    je.import_graphs(later, output=collection_in(moved), append=True)
    last = moved.rename(tmp_path / "last")
    for opened in (je.open_result(last / "results/p.zarr"), je.open_graphs(collection_in(last))):
        assert json.loads(opened.attrs["tables"]) == [str(last / "traits.csv")]


def test_a_study_that_was_reached_through_a_link_is_copied_whole(study, tmp_path):
    (tmp_path / "link").symlink_to(study)
    je.embed(collection_in(tmp_path / "link"), 1, output=study / "linked.zarr")
    assert source_of(study / "linked.zarr") == collection_in(tmp_path / "link")
    copy = shutil.copytree(study, tmp_path / "copy")
    assert source_of(copy / "linked.zarr") == collection_in(copy)


@pytest.mark.parametrize("part", ["data", "results"])
def test_a_study_may_keep_a_part_on_another_disk(study, tmp_path, part):
    (tmp_path / "disk").mkdir()
    (study / part).symlink_to((study / part).rename(tmp_path / "disk/part"))
    je.embed(collection_in(study), 1, output=study / "results/linked.zarr")
    copy = shutil.copytree(study, tmp_path / "copy")
    assert source_of(copy / "results/linked.zarr") == collection_in(copy)
    moved = study.rename(tmp_path / "moved")
    assert source_of(moved / "results/linked.zarr") == collection_in(moved)


def test_a_link_to_a_result_leads_to_that_results_collection(study, copy):
    (study / "results/latest.zarr").symlink_to(copy / "results/fit.zarr")
    assert source_of(study / "results/latest.zarr") == collection_in(copy)


def copy_folder(source, target):
    source_fs, target_fs = filesystem(source)[0], filesystem(target)[0]
    for name in files_in(source):
        target_fs.pipe_file(f"{target}/{name}", source_fs.cat_file(f"{source}/{name}"))


def test_a_study_goes_to_s3_and_within_it_and_back(study, s3, tmp_path):
    first, second = (f"{s3}/{uuid.uuid4().hex}" for _ in range(2))
    shutil.rmtree(study / "results/fit.zarr")  # each of its files would take requests
    copy_folder(str(study), first)
    patterns = je.interpret(f"{first}/results/fit.nc", resamples=1, output=f"{first}/patterns.zarr")
    assert patterns.attrs["refitted"]
    assert patterns.attrs["source"] == collection_in(first)
    copy_folder(first, second)
    assert source_of(f"{second}/patterns.zarr") == collection_in(second)
    copy_folder(second, str(tmp_path / "back"))
    assert source_of(tmp_path / "back/patterns.zarr") == collection_in(tmp_path / "back")
    remove(collection_in(second))
    assert source_of(f"{second}/patterns.zarr") == collection_in(first)


def test_relative_paths_stay_within_a_bucket():
    assert relative("s3://b/study/g.zarr", "s3://b") == "study/g.zarr"
    assert relative("s3://other/g.zarr", "s3://b/study") is None
    assert relative("/b/study/g.zarr", "s3://b/study") is None
    assert joined("s3://b/study", "../g.zarr") == "s3://b/g.zarr"
    assert joined("s3://b/study", "../../other/g.zarr") is None
