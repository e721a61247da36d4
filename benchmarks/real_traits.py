"""Real traits in real cohorts: whether they are found, where, how large, and how well predicted."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from scipy.stats import t as student
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import jointembed as je
from benchmarks import cohorts
from benchmarks.association import NBS_SHUFFLES, nbs
from jointembed.errors import muted

RUNS = 200
NBS_RUNS = 20
TRAITS = ("dx", "sex", "age")
_STUDIES = {"abide, dx": 240, "abide, age": 120, "mrn114, Sex": 70}


@cache
def abide_signals(data):
    table = pd.read_csv(data / "abide/participants.csv", index_col=0)
    signals = [np.load(data / f"abide/timeseries/{id_}.npy").astype(float) for id_ in table.index]
    return signals, table[["dx", "age", "sex", "site", "mean_fd"]].reset_index(drop=True)


@cache
def _cohort(name, data):
    """The matrices, and a table by position."""
    if name == "mrn114":
        graphs = cohorts.mrn114("graphml", data)
        return graphs.to_xarray().values, cohorts.table(Sex=graphs.covariates["Sex"].to_numpy())
    signals, table = abide_signals(data)
    graphs = je.as_graphs(signals, timeseries=True)
    return graphs.to_xarray().values, cohorts.table(**table, **graphs.covariates)


def _part(study, size, seed, data):
    """A random part of a cohort and the rest, each as matrices and a table; and the options."""
    name, target = study.split(", ")
    stack, table = _cohort(name, data)
    is_chosen = np.random.default_rng(seed).permutation(len(table)) < size
    part, rest = (
        (stack[mask], table[mask].reset_index(drop=True)) for mask in (is_chosen, ~is_chosen)
    )
    adjust = [each for each in ("age", "sex", "mean_fd") if each in table and each != target]
    options = {"target": target, "adjust": adjust, "covariates": part[1].rename_axis("graph")}
    return part, rest, options


def _associate(stack, **options):
    with muted():
        return je.associate(stack, **options).isel(target=0)


def _by_hand(stack, table, target):
    """What a user would test: Fisher's z or log weights, and the target, beyond the covariates."""
    weights = np.arctanh(stack.clip(-0.9999, 0.9999)) if "site" in table else np.log1p(stack)
    weights = np.where(np.isnan(weights), np.nanmean(weights, axis=0), weights)
    others = table.drop(columns=[target, "dx", "n_volumes"], errors="ignore").assign(intercept=1)
    design = pd.get_dummies(others).to_numpy(float)
    y = table[target] == "ASD" if target == "dx" else table[target]
    values = np.column_stack([y.to_numpy(float), weights.reshape(len(stack), -1)])
    values -= design @ np.linalg.lstsq(design, values)[0]
    df = len(stack) - np.linalg.matrix_rank(design) - 1
    return values[:, 1:].reshape(stack.shape), values[:, 0], df


def _edgewise_fdr(stack, table, target):
    """The least q-value of a t-test on every edge."""
    weights, y, df = _by_hand(stack, table, target)
    pairs = weights[:, *np.triu_indices(stack.shape[1], 1)]
    pairs = pairs[:, pairs.std(axis=0) > 1e-9]
    r = y @ pairs / np.linalg.norm(y) / np.linalg.norm(pairs, axis=0)
    return false_discovery_control(2 * student.sf(abs(r) * np.sqrt(df / (1 - r**2)), df)).min()


def real_power(setup):
    """The share of random parts of a cohort in which a real trait has p ≤ 0.05."""
    for study, size in _STUDIES.items():
        runs = []
        for seed in range(RUNS):
            (stack, table), _, options = _part(study, size, seed, setup.data)
            found = _associate(stack, seed=seed, **options)
            p = {"combined": float(found.p_value), **found.test_p_value.to_series()}
            runs.append(p | {"edgewise FDR": _edgewise_fdr(stack, table, options["target"])})
        yield {"study": study, "graphs": size, **(pd.DataFrame(runs) <= 0.05).mean()}


def real_nbs_power(setup):
    """The same for bctpy's NBS, which compares two groups: age is split at its adjusted median."""
    for study, size in _STUDIES.items():
        p = []
        for seed in range(NBS_RUNS):
            (stack, table), _, options = _part(study, size, seed, setup.data)
            target = options["target"]
            weights, y, _ = _by_hand(stack, table, target)
            marks = y > np.median(y) if target == "age" else pd.factorize(table[target])[0]
            p.append(nbs(weights, marks, NBS_SHUFFLES))
        yield {"study": study, "NBS": np.mean(np.array(p) <= 0.05)}


def real_places(setup):
    """What is named for the diagnosis in 300 of abide, and what the other 571 show at its edges."""
    runs = []
    for seed in range(RUNS // 2):
        (stack, _), rest, options = _part("abide, dx", 300, seed, setup.data)
        found = _associate(stack, seed=seed, top=20, **options)
        top = found.isel(edge_rank=slice(20))
        weights, y, _ = _by_hand(*rest, "dx")
        in_rest = y @ weights[:, top.edge_row, top.edge_col] / (y @ y)
        runs.append(
            {
                "vertices": int((found.vertex_p_value <= 0.05).sum()),
                "at 5% FDR": int((found.vertex_q_value <= 0.05).sum()),
                "least squares": abs(top.edge_effect.values).mean(),
                "printed": abs(top.edge_shrunk_effect.values).mean(),
                "in the rest": (in_rest * np.sign(top.edge_effect.values)).mean(),
            }
        )
    yield dict(pd.DataFrame(runs).mean())


def scan_lengths(setup):
    """False findings in 100 of abide's scans, in random groups that differ only in their length."""
    long_enough = [each for each in abide_signals(setup.data)[0] if len(each) >= 140]
    marks = np.arange(100) % 2
    cases = {
        "60 against 120": lambda rng: np.where(marks, 60, 120),
        "60 to 110 against 80 to 140": lambda rng: rng.integers(80 - 20 * marks, 141 - 30 * marks),
        "100 against 120": lambda rng: np.where(marks, 100, 120),
    }
    for name, lengths in cases.items():
        runs = []
        for seed in range(RUNS):
            rng = np.random.default_rng(seed)
            drawn = zip(rng.permutation(len(long_enough)), lengths(rng), strict=False)
            graphs = je.as_graphs([long_enough[k][:n] for k, n in drawn], timeseries=True)
            options = {"target": "y", "covariates": cohorts.table(y=marks), "permutations": 199}
            known = _associate(graphs, **options)
            unknown = _associate(graphs, ignore="n_volumes", **options)
            p = {"known": known.p_value, "unknown": unknown.p_value}
            runs.append(p | {"spread": unknown.spread_p_value})
        yield {"volumes": name, **(pd.DataFrame(runs).astype(float) <= 0.05).mean()}


def _folds(table):
    """Ten folds with every site in each, and then a fold for each site."""
    ten = np.zeros(len(table), int)
    splits = StratifiedKFold(10, shuffle=True, random_state=0).split(table, table["site"])
    for number, (_, held_out) in enumerate(splits):
        ten[held_out] = number
    return {"ten folds": ten, "by site": pd.factorize(table["site"])[0]}


def _score(trait, table, predicted):
    if trait == "age":
        return r2_score(table["age"], predicted)
    return roc_auc_score(table[trait] == table[trait].max(), predicted)


def _held_out(verb, given, trait, table, folds, **options):
    """The product's score, of all held-out predictions together."""
    covariates = table.assign(part=folds.astype(str))
    if options.get("hold_out") != "site":
        # nilearn's folds know nothing of near copies, so neither do ours.
        options |= {"hold_out": "part", "ignore": ["part", "graph", *options.get("ignore", ())]}
    with muted():
        found = verb(given, trait, covariates=covariates, permutations=0, **options)
    return _score(trait, table, found.predicted if trait == "age" else found.probability[:, 1])


def real_prediction(setup):
    """AUROC for diagnosis and sex, and R² for age, from all pairs of abide."""
    stack, table = _cohort("abide", setup.data)
    for name, folds in _folds(table).items():
        by_site = {"hold_out": "site"} if name == "by site" else {}
        ways = {"defaults": by_site, "graphs alone": {"ignore": ["site", "n_volumes"]}}
        for way, options in ways.items():
            row = {"folds": name, "model": way}
            for trait in TRAITS:
                verb = je.regress if trait == "age" else je.classify
                row[trait] = _held_out(verb, stack, trait, table, folds, **options)
            yield row


def real_loadings(setup):
    """The same in ten folds, from the loadings alone, with the embedding refitted in each."""
    stack, table = _cohort("abide", setup.data)
    folds = _folds(table)["ten folds"]
    for weights, n_components in (("raw", 10), ("matrix-log", 10), ("raw", 40), ("matrix-log", 40)):
        with muted():
            fit = je.embed(stack, n_components, weights=weights, center=True)
        row = {"weights": weights, "components": n_components}
        for trait in TRAITS:
            verb = je.regress if trait == "age" else je.classify
            options = {"graphs": stack, "ignore": ["site", "n_volumes"]}
            row[trait] = _held_out(verb, fit, trait, table, folds, **options)
        yield row


def tangent_prediction(setup):
    """The same from nilearn's tangent space and scikit-learn's RidgeCV, in the same folds."""
    signals, table = abide_signals(setup.data)
    targets = np.column_stack([table["dx"] == "TC", table["sex"] == "M", table["age"]])
    for name, folds in _folds(table).items():
        predicted = tangent_predictions(signals, targets, folds)
        scores = {trait: _score(trait, table, predicted[:, k]) for k, trait in enumerate(TRAITS)}
        yield {"folds": name, **scores}


def tangent_predictions(signals, targets, folds, n_folds=None):
    """(graph, target), each while it was held out, in all folds or the first `n_folds`."""
    from nilearn.connectome import ConnectivityMeasure

    signals = [(each - each.mean(axis=0)) / each.std(axis=0).clip(min=1e-300) for each in signals]
    predicted = np.zeros(targets.shape)
    for fold in np.unique(folds)[:n_folds]:
        training, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        space = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)
        features = space.fit_transform([signals[k] for k in training])
        ridge = RidgeCV(np.logspace(-2, 4, 13), alpha_per_target=True)
        ridge.fit(features, targets[training])
        of_fold = ridge.predict(space.transform([signals[k] for k in held_out]))
        predicted[held_out] = of_fold.reshape(len(held_out), -1)
    return predicted


def screen_levels(setup):
    """Screens of 200 traits in 300 of `abide`'s people, by the two global tests.

    Twenty traits are age or the diagnosis with noise, and the others are random. Each is missing
    at a third of the sites, and for a tenth of the other people.
    """
    runs = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        (stack, table), _, _ = _part("abide, dx", 300, seed, setup.data)
        real = np.column_stack([table["age"] / table["age"].std(), 2.0 * (table["dx"] == "TC")])
        sites = pd.factorize(table["site"])[0]
        traits = rng.normal(size=(300, 200)) + rng.normal(size=(sites.max() + 1, 200))[sites]
        traits[:, :20] += 2 * np.tile(real, 10)
        lacking = (rng.random((sites.max() + 1, 200)) < 1 / 3)[sites] | (
            rng.random((300, 200)) < 0.1
        )
        traits = pd.DataFrame(traits).mask(lacking).add_prefix("trait_")
        covariates = cohorts.table(**table[["site", "n_volumes"]], **traits)
        with muted():
            found = je.associate(stack, "trait_*", covariates=covariates, tests="global,whitened")
        is_real = np.isin(found["target"], traits.columns[:20])
        discovered = found["q_value"].values <= 0.05
        runs.append(
            {
                "null traits with p ≤ 0.05": (found["p_value"].values[~is_real] <= 0.05).mean(),
                "false share of discoveries": discovered[~is_real].sum() / max(discovered.sum(), 1),
                "real traits found by q": discovered[is_real].mean(),
                "by family-wise p": (found["family_p_value"].values[is_real] <= 0.05).mean(),
            }
        )
    yield dict(pd.DataFrame(runs).mean())
