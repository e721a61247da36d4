"""Absurd sizes are refused before any work, with the limit named."""

import pytest

import jointembed as je
from jointembed.job.file import read_job
from tests.jobs.small import write_job


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("simulate mreg --graphs 1000000000000", "67108864"),
        ("simulate mreg --vertices 1000000", "5,000"),
        ("simulate mreg --graphs 60000000 --vertices 5000", "10,000,000,000,000"),
        ("simulate mreg --graphs 60000000 --vertices 500 -d 500", "10,000,000,000."),
        ("simulate mreg --vertices 5000 -d 5000", "10,000,000,000."),
        ("simulate mreg --graphs 100000 --vertices 5000 --chunk-size 100000", "10,000,000,000."),
        ("simulate sbm --graphs 60000000 --vertices 5000", "10,000,000,000,000"),
        ("simulate overlapping-sbm --graphs 60000000 --vertices 10000", "10,000,000,000,000"),
        ("simulate sbm --vertices 1000000", "50,000,000"),
        ("simulate sbm --vertices 10000 --blocks 10000", "1000"),
        ("embed g.zarr --restarts 1000000000", "1000000."),
        ("regress g.zarr --target y --permutations 1000000000", "1000000."),
        ("classify g.zarr --target y --permutations 1000000000", "1000000."),
        ("associate g.zarr --target y --permutations 1000000000", "1000000."),
        ("interpret fit.zarr --resamples 1000000000", "10000."),
        ("linkpred g.zarr --repeats 1000000000", "1000."),
        ("linkpred g.zarr --epochs 1000000000", "100000."),
    ],
)
def test_an_absurd_option(cli, tmp_path, command, limit):
    assert f" {limit}" in cli(*command.split(), "-o", "out.zarr", fails=True).stderr
    assert not any(tmp_path.iterdir())


def test_the_largest_documented_collection_is_accepted():
    assert len(je.simulate_mreg(graphs=100_000, vertices=1000, n_components=100)) == 100_000


NESTED = "the limit is 32 levels"
JOBS = {
    "lists": ("[simulate]\ncomponents = " + "[" * 10**5 + "]" * 10**5, NESTED),
    "33 levels": ("[simulate]\nseed = " + "[" * 31 + "]" * 31, NESTED),
    "32 levels": ("[simulate]\nseed = " + "[" * 30 + "]" * 30, "'seed' cannot be"),
    "inline tables": ("a = " + "{a = " * 10**5 + "1" + "}" * 10**5, NESTED),
    "dotted key": ("a" + " . 'b'.\"c\".d" * 10**5 + " = 1", NESTED),
    "header": ("[a" + ".b" * 10**5 + "]", NESTED),
    "JSON": (f"[simulate]\ncomponents = '{'[' * 10**5}'", "as a list of lists"),
    "cases": ("[simulate]\n[embed]\n[sweep]\nrepeats = 1000000000", "limit is 100,000"),
    "axes": ("[sweep]\n" + "".join(f"a{i}.b = {{}}\n" for i in range(64)), "limit is 63"),
    "Slurm jobs": ("[cluster.slurm]\njobs = 1000000000", "equal to 100000"),
}


@pytest.mark.parametrize("name", JOBS)
def test_an_absurd_job(cli, tmp_path, name):
    text, message = JOBS[name]
    assert message in cli("submit", write_job(tmp_path, text), fails=True).stderr


def test_a_huge_job_file(cli, tmp_path):
    with open(tmp_path / "job.toml", "wb") as file:
        file.truncate(64 * 10**6 + 1)
    assert "is 64,000,000" in cli("submit", "job.toml", fails=True).stderr


def test_many_dots_are_not_nesting(tmp_path):
    ranges = ", ".join(["[0.5, 1.5]"] * 40)
    text = f"# {'.' * 80}\n[simulate]\nn_components = 40\nloading_ranges = [{ranges}]"
    assert (
        len(read_job(write_job(tmp_path, text), None, {}).stages[0].settings.loading_ranges) == 40
    )
