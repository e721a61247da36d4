"""`regress` and `classify` on a collection, and `predict`."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.stats import rankdata
from sklearn import metrics

import jointembed as je
from jointembed.analyses.inference import all_pairs, kernel_features
from jointembed.analyses.inference.learning import Fold, LearningTask
from jointembed.analyses.inference.ridge import Ridge
from jointembed.analyses.regress.settings import RegressSettings
from jointembed.design import linear
from jointembed.design.discovery import design_of
from jointembed.features import strips
from jointembed.features.kernel import KernelMap, kernel_matrix
from jointembed.features.pair_tables import survey, table_passes
from jointembed.features.weights import WeightMap
from jointembed.formats.objects import as_graphs

M, N = 90, 10
UPPER = np.triu_indices(N, 1)


@pytest.fixture
def cohort():
    """Graphs with absent edges, and covariates. The score and the arm show at vertex 0."""
    rng = np.random.default_rng(0)
    score, age = rng.normal(size=(2, M))
    halves = rng.normal(size=(M, N, N))
    halves[:, 0] += 1.2 * score[:, None] * np.resize([1, -1], N)
    graphs = np.exp((halves + halves.mT) / 3) * (1 - np.eye(N))
    columns = {"score": score + age, "age": age, "arm": np.where(score > 0, "high", "low")}
    columns |= {"wing": np.resize(list("abc"), M), "luck": rng.normal(size=M)}
    return graphs * (graphs > 0.7), pd.DataFrame(columns).rename_axis("graph")


def naive_kernel(graphs, training):
    pairs = graphs[:, *UPPER]
    absent = (pairs == 0).sum(axis=1, keepdims=True)
    ranks = (rankdata(pairs, axis=1) - absent) / (pairs.shape[1] - absent + 1) * (pairs > 0)
    total = 0
    for view in (np.log1p(pairs), pairs, ranks, 1.0 * (pairs > 0)):
        variances = view[training].var(axis=0)
        z = np.zeros(graphs.shape)
        z[:, *UPPER] = (view - view[training].mean(axis=0)) / np.sqrt(
            variances + variances.mean() / 10
        )
        lengths = np.linalg.norm(z, axis=(1, 2), keepdims=True)
        z = (z + z.mT) * np.minimum(1, 2 * np.median(lengths[training]) / lengths)
        values, vectors = np.linalg.eigh((z[training] @ z[training]).mean(axis=0))
        w = vectors * (values + values.mean() / 100) ** -0.25 @ vectors.T
        whitened = (w @ z @ w).reshape(len(z), -1)
        total += whitened @ whitened[training].T / np.sum(whitened[training] ** 2)
    return total


def test_the_kernel_is_that_of_plain_matrices(cohort, monkeypatch):
    cohort[0][[3, 4]] *= 10
    monkeypatch.setattr(strips, "_ENTRIES_IN_STRIP", 5000)
    graphs, training = as_graphs(cohort[0]), np.arange(M) % 3 > 0
    weight_maps = tuple(map(WeightMap, ("log", "raw", "rank", "binary")))
    pairs = survey(graphs, weight_maps)[0]
    passes = table_passes(graphs, pairs, weight_maps)
    [kernels] = KernelMap(weight_maps, pairs, graphs.vertices).fit_folds(passes, training[:, None])
    matrices = [kernel_matrix(passes, kernel)() for kernel in kernels]
    own, plain = (kernel_features.exact_features(each, training).values for each in matrices)
    centred = np.log1p(cohort[0][:, *UPPER])
    centred -= centred[training].mean(axis=0)
    for found, expected in (
        (own, naive_kernel(cohort[0], training)),
        (plain, centred @ centred[training].T),
    ):
        found = found @ found[training].T
        assert_allclose(found / found.std(), expected / expected.std(), atol=0.02)


@pytest.mark.parametrize("width", [6, 60])
def test_ridge_has_the_likeliest_penalty_and_leaves_subjects_out(width):
    rng, subjects = np.random.default_rng(0), np.arange(40) // 3
    x, design = rng.normal(size=(40, width)), np.column_stack([np.ones(40), rng.normal(size=40)])
    y = x @ rng.normal(size=width) / np.sqrt(width) + 4 * design[:, 1] + rng.normal(size=40)
    training = np.arange(40) < 33
    table = pd.DataFrame({"y": y, "age": design[:, 1], "subject": subjects})
    settings = RegressSettings(target="y", adjust=["age"], numbers=["age"], ignore=["graph"])
    task = LearningTask(design_of(table, settings, "number", x), y[:, None])
    learnt = Ridge(task).learn(Fold(x, training))

    def added(rows, penalty):
        both = np.hstack([design, x])
        gram = both[rows].T @ both[rows] + penalty * np.diag([0, 0, *[1] * width])
        usual = design @ np.linalg.lstsq(design[rows], y[rows])[0]
        return both @ np.linalg.solve(gram, both[rows].T @ y[rows]) - usual

    def restricted_loss(penalty):
        free = np.linalg.svd(design[training])[0][:, 2:]
        covariance = free.T @ x[training] @ x[training].T @ free / penalty + np.eye(31)
        z = free.T @ y[training]
        return 31 * np.log(z @ np.linalg.solve(covariance, z)) + np.linalg.slogdet(covariance)[1]

    left = linear.residuals(x[training], np.linalg.qr(design[training])[0])
    penalty = min(np.sum(left**2) / min(width, 31) * np.logspace(-4, 4, 33), key=restricted_loss)
    assert_allclose(learnt.scores[:, 0], added(training, penalty)[~training], atol=1e-7)
    without = [added(training & (subjects != subjects[at]), penalty)[at] for at in range(33)]
    assert_allclose(learnt.calibration_scores[:, 0], without, atol=1e-6)


def test_finds_a_trait_and_not_luck(cohort):
    graphs, people = cohort
    found = je.regress(graphs, "score", covariates=people, adjust="age")
    assert found.p_value == 0.001
    assert found.cv_r_squared_interval[0] > found.covariates_cv_r_squared
    assert found.covariates_cv_r_squared > 0.3
    assert_allclose(found.cv_r_squared, metrics.r2_score(people.score, found.predicted))
    assert je.info(found).startswith("The graphs carry information on score beyond age")
    luck = je.regress(graphs, "luck", covariates=people)
    assert luck.p_value > 0.05
    assert je.info(luck).startswith("The graphs were not shown to predict luck")
    classes = je.classify(graphs, "arm", covariates=people)
    assert min(classes.auroc, classes.plain_ridge_auroc) > 0.9 > classes.total_weight_auroc
    sure = classes.probability.max("class")
    assert abs(sure.mean() - classes.accuracy) < 0.07


@pytest.mark.parametrize("most", [2000, 10])
def test_a_fold_is_predicted_by_a_model_that_never_saw_it(cohort, monkeypatch, most):
    """So nothing leaks, and `predict` applies the very model that was cross-validated."""
    monkeypatch.setattr(all_pairs, "MOST_GRAPHS", most)
    graphs, people = cohort
    graphs[::4, 2, 3] = graphs[::4, 3, 2] = np.nan
    options = {"adjust": ["age", "wing", "total_weight"], "permutations": 0, "folds": 3}
    # Knots are placed, and confounders found, once for the whole study.
    options |= {"numbers": ["age", "total_weight"], "ignore": "missing_pairs"}
    for verb, target, name in (
        (je.regress, "score", "predicted"),
        (je.classify, "arm", "probability"),
    ):
        whole = verb(graphs, target, covariates=people, **options)
        held_out = whole.fold.values == 2
        tables = [people[mask].reset_index(drop=True) for mask in (~held_out, held_out)]
        model = verb(graphs[~held_out], target, covariates=tables[0], **options)
        found = je.predict(model, graphs[held_out], covariates=tables[1])
        assert_allclose(found[name], whole[name][held_out], atol=2e-2)


@pytest.mark.parametrize("method", ["joint", "pca", "omnibus"])
@pytest.mark.parametrize("classifier", [None, "ridge", "nearest", "logistic"])
def test_so_is_a_fold_of_a_fit(stack, fit, method, classifier):
    people = fit[["age", "score", "kind"]].to_dataframe()[["age", "score", "kind"]]
    options = {"adjust": "age", "numbers": "age", "permutations": 0, "folds": 2, "refit": False}
    verb, target, name = (
        (je.classify, "kind", "probability") if classifier else (je.regress, "score", "predicted")
    )
    options |= {"classifier": classifier} if classifier else {}
    embedded = je.embed(stack, 3 if method == "pca" else 2, method=method, center=method == "joint")
    whole = verb(embedded, target, covariates=people, **options)
    held_out = whole.fold.values == 1
    known = embedded.assign_coords({k: ("graph", v.to_numpy()) for k, v in people.items()}).sel(
        graph=~held_out
    )
    new = people[held_out].reset_index(drop=True)
    found = je.predict(verb(known, target, **options), stack[held_out], covariates=new)
    assert_allclose(found[name], whole[name][held_out], atol=2e-2)


def test_a_few_huge_weights_do_not_spoil_predictions(cohort):
    graphs, people = cohort
    clean = je.regress(graphs, "score", adjust="age", covariates=people, permutations=0)
    for at in range(3):
        graphs[at, at + 1, 9] = graphs[at, 9, at + 1] = 10.0 ** (3 + at)
    spiked = je.regress(graphs, "score", adjust="age", covariates=people, permutations=0)
    assert spiked.cv_r_squared > clean.cv_r_squared - 0.1 > clean.covariates_cv_r_squared


def test_the_iterative_solver_goes_on_past_many_strong_directions(monkeypatch):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(1000, len(UPPER[0])))
    shared = rng.normal(size=(1000, 25)) * np.geomspace(0.5, 3, 25) @ rng.normal(size=(25, 45))
    graphs = np.zeros((1000, N, N))
    graphs[:, *UPPER] = noise + shared
    options = {"covariates": pd.DataFrame({"y": noise[:, :9].sum(axis=1)}), "folds": 2}
    exact = je.regress(graphs + graphs.mT, "y", weights="raw", **options)
    monkeypatch.setattr(all_pairs, "MOST_GRAPHS", 10)
    found = je.regress(graphs + graphs.mT, "y", weights="raw", **options)
    assert found.cv_r_squared > exact.cv_r_squared - 0.1 > 0.1


def test_the_iterative_solver_is_nearly_as_good(cohort, monkeypatch):
    exact = je.regress(cohort[0], "score", covariates=cohort[1], adjust="age")
    monkeypatch.setattr(all_pairs, "MOST_GRAPHS", 10)
    found = je.regress(cohort[0], "score", covariates=cohort[1], adjust="age")
    assert 0 < abs(found.cv_r_squared - exact.cv_r_squared) < 0.05
    assert found.p_value == 0.001
    assert je.classify(cohort[0], "wing", covariates=cohort[1]).p_value > 0.05
    with pytest.raises(je.InputError, match="only --classifier ridge"):
        je.classify(cohort[0], "arm", covariates=cohort[1], classifier="nearest")


@pytest.mark.parametrize(("small_bytes", "most"), [(2**27, 2000), (0, 2000), (0, 10)])
def test_storage_and_workers_change_nothing(
    cohort, tmp_path, client, monkeypatch, small_bytes, most
):
    monkeypatch.setattr(all_pairs, "MOST_GRAPHS", most)
    graphs, people = cohort
    graphs[:, 5, 6:] = graphs[:, 6:, 5] = 0
    graphs[::4, 2, 3] = graphs[::4, 3, 2] = np.nan
    options = {"covariates": people, "folds": 2, "permutations": 0}
    expected = je.regress(graphs, "score", **options)
    monkeypatch.setattr(all_pairs, "SMALL_BYTES", small_bytes)
    np.save(tmp_path / "stack.npy", graphs)
    path = tmp_path / "sparse.zarr"
    je.import_graphs(tmp_path / "stack.npy", storage="sparse", chunk_size=16, output=path)
    found = je.regress(path, "score", client=client, **options)
    assert_allclose(found.predicted, expected.predicted, atol=2e-2)
    assert_allclose(
        je.predict(found, graphs).predicted, je.predict(expected, path).predicted, atol=2e-2
    )


def test_nearest_neighbour_matches_repeated_scans(stack, fit):
    people = pd.DataFrame({"who": fit["who"].values})
    scans = stack + np.repeat(stack[::3] * np.random.default_rng(0).random((20, 12, 12)), 3, axis=0)
    found = je.classify(scans + scans.mT, "who", covariates=people, classifier="nearest")
    assert found.accuracy > 0.95 > found.total_weight_accuracy
    with pytest.raises(je.InputError, match="holds no model"):
        je.predict(found, stack)


def test_warns_of_unlike_graphs_and_unknown_levels(cohort):
    graphs, people = cohort
    model, embedded = je.regress(graphs, "score", covariates=people), je.embed(graphs, 2)
    for verb, result in ((je.predict, model), (je.project, embedded)):
        assert verb(result, graphs[:9]).attrs["warnings"] == "[]"
        with pytest.warns(je.JointEmbedWarning, match="mean edge weight is about"):
            verb(result, graphs * 2)
        with pytest.warns(je.JointEmbedWarning, match="density is about"):
            verb(result, graphs * (np.indices((N, N)).sum(axis=0) % 2))
    for scale in (1000, 0.01):
        with pytest.raises(je.InputError, match=r"in the same units.*--extrapolate"):
            je.predict(model, graphs * scale)
    with pytest.warns(je.JointEmbedWarning, match="mean edge weight is about"):
        assert je.predict(model, graphs * 1000, extrapolate=True).predicted.size == M
    adjusted = je.regress(graphs, "score", covariates=people, adjust="wing")
    with pytest.warns(je.JointEmbedWarning, match="The new graphs lack wing"):
        je.predict(adjusted, graphs)
    with pytest.warns(je.JointEmbedWarning, match="No training graph had the wing z"):
        je.predict(adjusted, graphs, covariates=people.assign(wing="z"))


def test_names_a_single_new_graph_that_is_unlike_the_rest(cohort):
    graphs, people = cohort
    model = je.regress(graphs, "score", covariates=people, permutations=0, folds=2)
    graphs[3], graphs[7] = graphs[3] * 1000, np.nan
    with pytest.warns(je.JointEmbedWarning, match="^3, 7 lie far"):
        je.predict(model, graphs)


def test_commands_and_a_job(cli, cohort, tmp_path):
    graphs, people = cohort
    names = [f"v{k}" for k in range(N)]
    array = xr.DataArray(graphs, {"row": names, "col": names}, ("graph", "row", "col"))
    np.save(tmp_path / "stack.npy", graphs)
    pd.DataFrame({"name": names}).to_csv(tmp_path / "names.csv", index=False)
    people.to_csv(tmp_path / "people.csv")
    tables = "--covariates", "people.csv", "--vertices", "names.csv"
    cli("import", "stack.npy", *tables, "--where", "wing!=c", "-o", "old.zarr")
    cli("import", "stack.npy", *tables, "--where", "wing=c", "-o", "new.zarr")
    printed = cli("classify", "old.zarr", "--target", "arm", "-o", "model.nc").stdout
    assert "plain ridge" in printed
    job = 'graphs = "old.zarr"\n[regress]\ntarget = "score"\n[classify]\ntarget = "arm"\n'
    (tmp_path / "job.toml").write_text(job + '[predict]\nresult = "classes"\ngraphs = "new.zarr"')
    cli("submit", "job.toml", "-o", "run")
    shutil.rmtree(tmp_path / "old.zarr")
    cli("predict", "model.nc", "new.zarr", "-o", "new.csv")
    table = pd.read_csv(tmp_path / "new.csv")
    assert (table.predicted == table.arm).mean() > 0.75
    in_job = xr.open_zarr(tmp_path / "run" / "predictions.zarr")
    assert_allclose(table.probability_high, in_job.probability.sel({"class": "high"}))
    model = je.open_result(tmp_path / "model.nc").sortby("vertex", ascending=False).transpose()
    turned = je.predict(model, array[2::3, ::-1, ::-1])
    assert_allclose(turned.probability, in_job.probability, atol=1e-5)


def test_refuses_options_of_the_other_kind_of_input(cohort, fit):
    graphs, people = cohort
    with pytest.raises(je.InputError, match="--no-refit is for a fit"):
        je.regress(graphs, "score", covariates=people, refit=False)
    with pytest.raises(je.InputError, match="logistic is for a fit"):
        je.classify(graphs, "arm", covariates=people, classifier="logistic")
    with pytest.raises(je.InputError, match="Leave out --weights"):
        je.regress(fit, "score", weights="log")
    with pytest.raises(je.InputError, match="jointembed associate"):
        je.interpret(je.regress(graphs, "score", covariates=people))
