"""What a job file may say, and what it is told when it says something else."""

import pytest

import jointembed as je
from jointembed import errors
from jointembed.job.examples import DEMO
from jointembed.job.file import read_job
from tests.jobs.small import write_job

SLURM = '[simulate]\n[cluster.slurm]\ncores = 2\nmemory = "4GB"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[simulate]\n[embed]\nn_componets = 3", r"\[embed\].*Did you mean 'n_components'"),
        ("[simulate]\n[embedd]", r"unknown table \[embedd\]. Did you mean 'embed'"),
        ("outptu = 'x'\n[simulate]", "Did you mean 'output'"),
        ("[simulate]\nmodel = 'smb'", "Did you mean 'sbm'"),
        ("[simulate]\nmodle = 'sbm'", "Did you mean 'model'"),
        ("[simulate]\n[linkpred]\noptionl = true", "Did you mean 'optional'"),
        ("[simulate]\n[embed]\noptional = true", "Unknown setting 'optional'"),
        ("[simulate]\n[cluster]\nworkres = 2", r"\[cluster\].*Did you mean 'workers'"),
        ("[simulate]\n[cluster]\nmemory_limit = 'plenty'", "not an amount of memory"),
        ("[simulate]\n[cluster]\nmemory_limit = 4", "too small.*with its unit"),
        ("[simulate]\n[cluster]\nworkers = 2\nscheduler = 'x:1'", "not both"),
        (SLURM, "'interface'.* or 'host'"),
        (SLURM + "qeue = 'long'", "Did you mean 'queue'"),
        ("[simulate]\n[embed]\nweights = 'sqrt'", "'weights' cannot be 'sqrt'"),
        ("[simulate]\n[embed]\n[regress]", "'target' is required"),
        ("[simulate]\n[interpret]", r"needs the result of \[embed\]"),
        ("[simulate]\n[embed]\n[interpret]\nresult = 'regression'", r"result of \[regress\]"),
        ("[simulate]\n[embed]\nmethod = 'pca'\n[interpret]", "needs components"),
        ("[embed]", "exactly one of"),
        ("graphs = 'g.zarr'\n[simulate]", "exactly one of"),
        ("graphs = 'absent.zarr'\n[embed]", "absent.zarr does not exist"),
        ("[import]\nsource = 'absent'", "absent does not exist"),
        ("[simulate]\n[embed]\n[regress]\ntarget = 'y'\ncovariates = 'y.csv'", "y.csv does not"),
        ("[[simulate]]", "must be one table"),
        ("report = 'no'\n[simulate]", "'report' cannot be 'no'"),
        ("[simulate\n", "not valid TOML.*line 1"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, text, message):
    job = write_job(tmp_path, text, report=True)
    with pytest.raises(je.InputError, match=message):
        je.submit(job)
    assert list(tmp_path.iterdir()) == [job]


def test_paths_are_relative_to_the_file(tmp_path):
    text = "output = '../out'\n[import]\nsource = ['a', '/b/*.txt']\ncovariates = 'c.csv'"
    job = read_job(write_job(tmp_path, "\ufeff" + text, report=True), None, {})
    assert job.folder == str(tmp_path.parent / "out")
    assert job.stages[0].settings.source == (f"{tmp_path}/a", "/b/*.txt")
    assert job.stages[0].settings.covariates == f"{tmp_path}/c.csv"


def test_flags_take_the_place_of_the_files_cluster(tmp_path):
    file = write_job(tmp_path, "[simulate]\n[cluster]\nworkers = 2\nmemory-limit = '1GB'")

    def cluster(**flags):
        return read_job(file, None, flags).cluster.model_dump(exclude_none=True)

    assert cluster(workers=4) == {"workers": 4, "memory_limit": "1GB"}
    assert cluster(workers=0) == {"workers": 0}
    assert cluster(scheduler="tcp://127.0.0.1:1") == {"scheduler": "tcp://127.0.0.1:1"}
    slurm = write_job(tmp_path, SLURM + "interface = 'lo'")
    assert read_job(slurm, None, {}).slurm.cores == 2
    assert read_job(slurm, None, {"workers": 2}).slurm is None


def test_without_torch_only_an_optional_stage_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    text = "[simulate]\n[embed]\n[linkpred]\ndevice = 'cuda'\n"
    with pytest.warns(je.JointEmbedWarning, match=r"\[torch\]"):
        job = read_job(write_job(tmp_path, text + "optional = true", report=True), None, {})
    assert [stage.name for stage in job.stages] == ["simulate", "embed", "report"]
    with pytest.raises(je.JointEmbedError, match=r"\[linkpred\] needs torch.*\[torch\]"):
        read_job(write_job(tmp_path, text), None, {})


def test_the_demo_needs_no_torch(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    assert "linkpred" in [stage.name for stage in read_job(DEMO, None, {}).stages]
