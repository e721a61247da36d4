"""No output harms what a command reads, or what that was made from."""

import shutil

import numpy as np
import pytest
import zarr

import jointembed as je
from jointembed.store.inputs import check_apart
from tests.formats.samples import stack


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """`table.csv` is a covariate table that jointembed wrote, and so could replace."""
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        np.save("stack.npy", stack(m=12))
        zarr.save_array("array.zarr", stack(m=12))
        je.embed("array.zarr", 1, output="table.csv")
        je.import_graphs("stack.npy", output="g.zarr", covariates="table.csv", id_column="graph")
        shutil.copytree("g.zarr", "other.zarr")
        for name in ("fit.zarr", "fit.nc"):
            je.embed("g.zarr", 1, output=name)
    (folder / "link").symlink_to(".")
    (folder / "alias.nc").symlink_to("fit.nc")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("embed @g.zarr -o @link/g.zarr", "replace its own input"),
        ("embed @link/g.zarr -o @g.zarr/fit.zarr", "inside its own input"),
        ("embed @array.zarr -o @array.zarr/c/fit.nc", "inside its own input"),
        ("embed @g.zarr -o @link", "replace its own input"),
        ("embed @g.zarr -o @table.csv", "what its input was made from"),
        ("embed @g.zarr -o @other.zarr", "a result never replaces"),
        ("project @fit.nc @g.zarr -o @alias.nc", "replace its own input"),
        ("regress @fit.zarr --target loadings_1 -o @g.zarr", "what its input was made from"),
        ("classify @fit.nc --target loadings_1 -o @g.zarr/x", "what its input was made from"),
        ("interpret @fit.nc -o @link/table.csv", "what its input was made from"),
        ("regress @fit.zarr --target y --graphs @other.zarr -o @other.zarr/x", "its own input"),
        ("associate @array.zarr --target y --covariates @table.csv -o @table.csv", "its own input"),
        ("predict @fit.zarr @g.zarr -o @fit.zarr", "its own input"),
        ("linkpred @g.zarr -o @g.zarr/links.zarr", "its own input"),
        ("edges @fit.zarr -o @table.csv", "what its input was made from"),
        ("report @link -o @fit.zarr/report.html", "inside"),
        ("import @array.zarr -o @array.zarr/g.zarr", "its own input"),
    ],
)
def test_an_output_that_would_harm_an_input_is_refused(made, cli, command, cause):
    before = contents(made)
    words = [word.replace("@", f"{made}/") for word in command.split()]
    assert cause in cli(*words, "--overwrite", fails=True).stderr
    assert contents(made) == before


def test_inputs_that_were_opened_in_python_are_protected_too(made):
    some = je.open_graphs(made / "g.zarr").take([0, 1, 2])
    with pytest.raises(je.InputError, match="inside its own input"):
        je.embed(some, 1, output=made / "g.zarr/fit.zarr")
    with pytest.raises(je.InputError, match="replace its own input"):
        je.project(je.open_result(made / "fit.nc"), some, output=made / "fit.nc", overwrite=True)


def test_a_job_leaves_its_inputs_alone(made, tmp_path):
    (tmp_path / "job.toml").write_text(f'graphs = "{made}/g.zarr"\n[embed]\nn_components = 1')
    before = contents(made)
    with pytest.raises(je.InputError, match="inside its own input"):
        je.submit(tmp_path / "job.toml", made / "link/g.zarr/results", overwrite=True)
    assert contents(made) == before


@pytest.mark.parametrize("folder", ["s3://bucket/study", "/absent/study"])
def test_names_that_only_begin_alike_are_apart(folder):
    check_apart(f"{folder}/g.fit", [f"{folder}/g"])
    for output in (folder, f"{folder}/g", f"{folder}/g/fit"):
        with pytest.raises(je.InputError, match="its own input"):
            check_apart(output, [f"{folder}/g"])
