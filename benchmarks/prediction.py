"""Prediction from all pairs, beside what a user would otherwise do, in the same folds."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score

import jointembed as je
from benchmarks import cohorts, workloads
from benchmarks.measure import timed
from jointembed.analyses.inference import all_pairs
from jointembed.errors import muted

REPEATS = 10


def sex(setup):
    """Cross-validated AUROC for sex in each copy of mrn114: means over 10 sets of 10 folds."""
    for copy in ("graphml", "mat"):
        graphs, runs = cohorts.mrn114(copy, setup.data), []
        pairs = cohorts.log_weights(graphs)[:, *np.triu_indices(graphs.n_vertices, 1)]
        labels = graphs.covariates["Sex"].to_numpy()
        for seed in range(REPEATS):
            options = {"seed": seed, "permutations": 0}
            ours = je.classify(graphs, "Sex", **options)
            with muted():
                fit = je.embed(graphs, 10, weights="log")
                loadings = je.classify(fit, "Sex", graphs=graphs, **options)
                nearest = je.classify(fit, "Sex", classifier="nearest", graphs=graphs, **options)
            shuffled = pd.DataFrame(
                {"y": np.random.default_rng(seed).permutation(labels)}, graphs.ids
            )
            folds = ours.fold.values
            runs.append(
                {
                    "all pairs": ours.auroc,
                    "plain ridge": ours.plain_ridge_auroc,
                    "RidgeCV": _held_out_auroc(_ridge, pairs, labels, folds),
                    "CPM": _held_out_auroc(_cpm, pairs, labels, folds),
                    "ten loadings": loadings.auroc,
                    "nearest neighbour on those": nearest.auroc,
                    "total weight": ours.total_weight_auroc,
                    "shuffled": je.classify(graphs, "y", covariates=shuffled, **options).auroc,
                    "calibration slope": _calibration_slope(ours),
                }
            )
        yield {"copy": copy, **pd.DataFrame(runs).astype(float).mean()}


def solvers(setup):
    """The exact and the iterative solver on weighted graphs, with a trait in one vertex's pairs."""
    for m, n in ((500, 100), (2000, 100), (10_000, 100)):
        stack = workloads.weighted(m, n).to_xarray().values
        signal = stack[:, 0, :20] @ np.resize([1, -1], 20)
        trait = signal / signal.std() + np.random.default_rng(0).normal(size=m)
        for solver in ("exact", "iterative"):
            if solver == "iterative" or m <= all_pairs.MOST_GRAPHS:
                with patch.object(all_pairs, "_is_dear", return_value=solver == "iterative"):
                    options = {"covariates": cohorts.table(y=trait)}
                    seconds, found = timed(lambda: je.regress(stack, "y", **options))  # noqa: B023
                scores = {k: float(found[k]) for k in ("cv_r_squared", "plain_ridge_cv_r_squared")}
                yield {"m": m, "n": n, "solver": solver, "seconds": seconds, **scores}


def _held_out_auroc(method, pairs, labels, folds):
    scores = np.empty(len(labels))
    for fold in np.unique(folds):
        out = folds == fold
        scores[out] = method(pairs[~out], labels[~out], pairs[out])
    return roc_auc_score(labels, scores)


def _ridge(pairs, labels, new):
    """scikit-learn's, with the penalty chosen by leaving one out."""
    return RidgeCV(np.logspace(0, 6, 25)).fit(pairs, labels).predict(new)


def _cpm(pairs, labels, new):
    """Connectome-based predictive modelling: a line in the signed sum of pairs with p < 0.01."""
    varies = pairs.std(axis=0) > 0
    r, p = stats.pearsonr(pairs[:, varies], labels[:, None].astype(float), axis=0)
    signs = np.sign(r) * (p < 0.01)
    return np.polyval(np.polyfit(pairs[:, varies] @ signs, labels, 1), new[:, varies] @ signs)


def _calibration_slope(result):
    """1 if the probabilities are calibrated, and less if they are too confident."""
    from statsmodels.api import Logit, add_constant

    logits = np.diff(np.log(result.probability.values), axis=1)
    return Logit(result.observed.values, add_constant(logits)).fit(disp=0).params[1]
