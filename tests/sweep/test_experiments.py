"""The jobs in jobs/experiments, and the findings that the documentation draws from them."""

import tomllib
from pathlib import Path

import pytest

import jointembed as je
from jointembed.job.file import read_job

EXPERIMENTS = Path(__file__).parents[2] / "jobs" / "experiments"


@pytest.mark.parametrize("job", sorted(EXPERIMENTS.glob("*.toml")), ids=lambda job: job.stem)
def test_each_is_a_valid_sweep(job):
    assert [stage.name for stage in read_job(job, None, {}).stages] == ["sweep", "report"]


def test_two_hundred_graphs_tell_the_papers_classes_apart():
    model = tomllib.loads((EXPERIMENTS / "classification.toml").read_text())["simulate"]
    del model["model"]
    graphs = je.simulate_mreg(graphs=200, **model)
    result = je.classify(je.embed(graphs, 2), "class", graphs=graphs, folds=4)
    assert result["total_weight_accuracy"] < 0.99 <= result["accuracy"]


def test_the_mice_job_gets_every_genotype(data):
    job = tomllib.loads((EXPERIMENTS.parent / "mice.toml").read_text())
    files = {key: data / path.removeprefix("data/") for key, path in job["import"].items()}
    graphs = je.import_graphs(**files)
    fit = je.embed(graphs, **job["embed"])
    # Each fold is a refit, and two are a harder test than the job's ten.
    assert je.classify(fit, graphs=graphs, **job["classify"], folds=2)["accuracy"] == 1
