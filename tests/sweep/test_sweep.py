import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jointembed as je
from jointembed import progress
from jointembed.job.sweep import Case
from tests.jobs.small import write_job

SIMULATED = """
[simulate]
graphs = 12
components = [[1, 2, 3, 4, 5, 6]]
class_loadings = [[1], [2]]
[embed]
n_components = 1
"""


@pytest.fixture
def submit(tmp_path):
    """Runs a job's text, and returns its sweep."""

    def run(text, report=False, **options):
        job = write_job(tmp_path, text, report)
        place = {} if "client" in options else {"workers": 0}
        status = je.submit(job, tmp_path / "out", **place, **options)
        return je.open_result(status.results["sweep"])

    return run


def test_each_case_scores_what_the_verbs_give_alone(submit, client, tmp_path):
    job = """
    [regress]
    target = "trait"
    folds = 2
    [classify]
    target = "class"
    folds = 2
    [sweep]
    simulate.graphs = [12, 24]
    fit.plain = {}
    fit.paper.embed = { method = "greedy", diagonal = "fit" }
    repeats = 2
    """
    sweep = submit(SIMULATED + job, report=True, client=client)
    assert sweep["accuracy"].sizes == {"graphs": 2, "fit": 2, "repeat": 2}

    def fitted(count):
        model = {"components": [[1, 2, 3, 4, 5, 6]], "class_loadings": [[1], [2]], "seed": 1}
        graphs = je.simulate_mreg(graphs=count, **model)
        return graphs, je.embed(graphs, 1, method="greedy", diagonal="fit", seed=1)

    graphs, fit = fitted(24)
    regression = je.regress(fit, "trait", graphs=graphs, folds=2, seed=1)
    classes = je.classify(fit, "class", graphs=graphs, folds=2, seed=1)
    h = fit["components"].values
    expected = {
        "relative_loss": fit.attrs["relative_loss"],
        "component_error": np.linalg.norm(h - graphs.truth["true_components"].values),
        "component_change": np.linalg.norm(h - fitted(12)[1]["components"].values),
        "cv_r_squared": regression["cv_r_squared"],
        "p_value": regression["p_value"],
        "accuracy": classes["accuracy"],
        "classify_p_value": classes["p_value"],
    }
    for name, value in expected.items():
        assert_allclose(sweep[name].loc[24, "paper", 1], value, rtol=1e-5, err_msg=name)

    assert xr.open_zarr(tmp_path / "out" / "sweep.zarr")["accuracy"].shape == (2, 2, 2)
    assert (tmp_path / "out" / "sweep.png").read_bytes().startswith(b"\x89PNG")
    drawn = je.plot_sweep(sweep, ["accuracy"]).axes[0].containers[1].lines[0].get_ydata()
    assert_allclose(drawn.astype(float), sweep["accuracy"].sel(fit="paper").mean("repeat"))


def test_sweeps_imports_and_notices_changed_files(submit, tmp_path):
    rng = np.random.default_rng(0)
    stacks = {name: rng.random((6, 5, 5)) for name in "ab"}
    for name, stack in stacks.items():
        np.save(tmp_path / f"{name}.npy", stack + stack.mT)
    job = '[embed]\nn_components = 1\n[sweep]\nimport.source = ["a.npy", "b.npy"]'
    losses = [je.embed(stack + stack.mT, 1).attrs["relative_loss"] for stack in stacks.values()]
    assert_allclose(submit(job)["relative_loss"][:, 0], losses, rtol=1e-5)
    np.save(tmp_path / "b.npy", np.load(tmp_path / "a.npy"))
    with pytest.raises(je.InputError, match="have changed"):
        submit(job)
    assert_allclose(submit(job, overwrite=True)["relative_loss"], losses[0], rtol=1e-5)


def test_a_failed_case_is_reported_and_the_rest_are_kept(submit, tmp_path):
    je.simulate_mreg(graphs=8, vertices=6, output=tmp_path / "g.zarr")
    job = 'graphs = "g.zarr"\n[sweep]\nembed.n_components = '
    with pytest.raises(je.InputError, match=r"Every case failed.*too many"):
        submit(job + "[50]")
    with pytest.warns(je.JointEmbedWarning, match="1 of 2 cases failed.*n_components = 50"):
        sweep = submit(job + "[1, 50]")
    assert list(sweep["relative_loss"].isnull()[:, 0]) == [False, True]


def test_resumes_without_repeating_finished_cases(submit, monkeypatch):
    job = SIMULATED + "[sweep]\nrepeats = 8"
    ran, scores = [], Case.scores
    monkeypatch.setattr(Case, "scores", lambda c: ran.append(c.repeat) or scores(c))

    def interrupt(activity, done, total):
        if (activity, done) == ("cases", 2):
            raise OSError("the disk is full")

    with progress.listening(interrupt), pytest.raises(OSError, match="disk is full"):
        submit(job)
    assert len(np.unique(submit(job)["relative_loss"])) == 8
    assert ran.count(0) == ran.count(1) == 1


def test_leaves_a_strangers_picture_alone(submit, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "sweep.png").write_text("mine")
    with pytest.raises(je.InputError, match="already exists"):
        submit(SIMULATED + "[sweep]", overwrite=True)
    assert (tmp_path / "out" / "sweep.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("embed.wieghts = ['log']", "Did you mean 'weights'"),
        ("embd.weights = ['log']", "Did you mean 'embed'"),
        ("repeat = 3", "Did you mean 'repeats'"),
        ("embed.weights = 'log'", "must be a list"),
        ("embed.weights = ['log', 'log']", "twice"),
        ("embed.weights = ['log', 'cube']", "with weights = cube"),
        ("fit.a.weights = 'log'", "write a stage before each setting"),
        ("embed.center = [true]\nfit.a.embed.center = false", "Both 'center' and 'fit'"),
        ("passes.a = {}", "is taken"),
        ("show = ['relative_los']", "Did you mean 'relative_loss'"),
        ("linkpred.ranks = [2]", "one method at one rank"),
        ("repeats = 1000000000", "the limit is 100,000"),
    ],
)
def test_mistakes_are_found_before_any_work(submit, tmp_path, lines, message):
    with pytest.raises(je.InputError, match=message):
        submit(f"{SIMULATED}[sweep]\n{lines}")
    assert not (tmp_path / "out").exists()


def test_a_score_that_several_stages_have_is_named_after_each(submit, tmp_path):
    job = """
    [simulate]
    model = "sbm"
    graphs = 12
    vertices = 40
    [classify]
    target = "half"
    covariates = "halves.csv"
    folds = 2
    [linkpred]
    methods = ["svd"]
    ranks = [2]
    [sweep]
    """
    graphs = je.simulate_sbm(graphs=12, vertices=40)
    table = tmp_path / "halves.csv"
    table.write_text(
        "id,half\n" + "".join(f"{g},{'ab'[k % 2]}\n" for k, g in enumerate(graphs.ids))
    )
    with pytest.raises(je.InputError, match="Write 'classify_auroc' or 'linkpred_auroc'"):
        submit(job + 'show = ["auroc"]')

    sweep = submit(job + 'show = ["linkpred_auroc"]')
    assert not {"auroc", "accuracy"} & set(sweep.data_vars)
    classes = je.classify(graphs, "half", covariates=table, folds=2)
    links = je.linkpred(graphs, methods=["svd"], ranks=[2])
    assert_allclose(sweep["classify_auroc"], classes["auroc"], rtol=1e-5)
    assert_allclose(sweep["linkpred_auroc"], links["auroc"].mean(), rtol=1e-5)


def test_a_sweep_without_any_score_is_an_error(submit):
    empty = "[simulate]\nmodel = 'sbm'\ngraphs = 2\nvertices = 8\nwithin = 0\nbetween = 0\n"
    with pytest.raises(je.InputError, match="No case gave a score"):
        submit(empty + "[linkpred]\nmethods = ['svd']\n[sweep]\nlinkpred.ranks = [1, 2]")
