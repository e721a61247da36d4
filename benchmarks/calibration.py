"""How often does each test reject at the 5% level, when the target is unrelated to the graphs?

    python -m benchmarks.calibration [--targets 1000] [VERB ...]

The graphs are real ones of mrn114/graphml, on 30 of its vertices, with log weights.
"""

import argparse
import json
from unittest.mock import patch

import numpy as np
import pandas as pd

import jointembed as je
from benchmarks import cohorts
from jointembed.analyses.inference import all_pairs
from jointembed.errors import muted

SITE = np.repeat(["large", "small"], [80, 20])
SPREAD = np.where(SITE == "small", 3.0, 1.0)
SUBJECT = np.repeat(np.arange(40), [1, 2, 3, 4] * 10)


def designs(stack, rng):
    """By name: 100 graphs, a target, and the options that name the other covariates."""
    graphs = stack[rng.permutation(len(stack))[:100]]
    mean, noise = graphs.mean(axis=0), rng.normal(size=100)
    total = graphs.sum(axis=(1, 2))
    age = (total - total.mean()) / total.std() + rng.normal(size=100)
    sites = mean + (graphs - mean) * SPREAD[:, None, None] + (SITE == "small")[:, None, None]
    by_site = SPREAD * noise + (SITE == "small")
    scans = graphs[SUBJECT] + 0.5 * (graphs[rng.permutation(100)] - mean)
    tails = mean + (graphs - mean) * np.abs(rng.standard_t(2, (100, 1, 1)))
    found = {
        "plain": (graphs, noise, {}),
        "adjusted": (graphs, noise + 2 * age, {"adjust": "age"}),
        "trait of the subject": (scans, noise[SUBJECT], {"group": "person"}),
        "trait of the scan": (scans, noise[SUBJECT] + rng.normal(size=100), {"group": "person"}),
        "unequal sites, --adjust": (sites, by_site, {"adjust": "site"}),
        "unequal sites, --strata": (sites, by_site, {"strata": "site"}),
        "heavy tails": (tails, rng.standard_t(2, 100) + 2 * age, {"adjust": "age"}),
        "no --group": (scans, noise[SUBJECT], {}),
    }
    for name, (each, y, options) in found.items():
        table = cohorts.table(y=y, high=y > np.median(y), age=age, site=SITE, person=SUBJECT)
        yield name, each, {"covariates": table, "permutations": 199, **options}


def associate(graphs, options):
    found = je.associate(graphs, "y", **options).isel(target=0)
    return {"combined": found.p_value, **found.test_p_value.to_series()}


def fit(graphs, options):
    """The tests of ten loadings. "Warned" counts the cautions about the F-test."""
    embedded, options = _embedded(graphs), options | {"refit": False, "folds": 5}
    found = je.regress(embedded, "y", **options)
    warned = any("F-test" in each for each in json.loads(found.attrs["warnings"]))
    return {
        "F": found.p_value,
        "one term": found.term_p_value[-1],
        "permutation": found.permutation_p_value,
        "warned": float(not warned),
        "F, unwarned": 1 if warned else found.p_value,
        "nearest": je.classify(embedded, "high", **options).p_value,
    }


def pairs(graphs, options):
    """Prediction from all pairs. "Interval" counts the AUROC intervals that lie above 0.5."""
    options = options | {"weights": "raw", "folds": 5}
    classes = je.classify(graphs, "high", **options)
    found = {"regress": je.regress(graphs, "y", **options).p_value, "classify": classes.p_value}
    if not options.keys() & {"adjust", "strata"}:
        found["interval"] = float(classes.auroc_interval[0] <= 0.5)
    with patch.object(all_pairs, "MOST_GRAPHS", 0):
        return found | {"iterative": je.regress(graphs, "y", **options).p_value}


def _embedded(graphs):
    """One pass on fixed components, since a fit for every target would take hours."""
    if not _FIT:
        _FIT.append(je.embed(graphs, 10))
    return je.project(_FIT[0], graphs)


_FIT = []
VERBS = {function.__name__: function for function in (associate, fit, pairs)}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("verbs", nargs="*", metavar="VERB", help=", ".join(VERBS))
    parser.add_argument("--targets", type=int, default=1000)
    given = parser.parse_args()
    stack = cohorts.log_weights(cohorts.mrn114("graphml"))[:, 5:65:2, 5:65:2]
    for verb in given.verbs or VERBS:
        rows = []
        for seed in range(given.targets):
            for name, graphs, options in designs(stack, np.random.default_rng(seed)):
                with muted():
                    found = VERBS[verb](graphs, options | {"seed": seed})
                rows.append({verb: name} | {k: float(float(p) <= 0.05) for k, p in found.items()})
        rates = pd.DataFrame(rows).groupby(verb, sort=False).mean()
        print(rates.to_string(float_format="{:.3f}".format, na_rep="-"), flush=True)


if __name__ == "__main__":
    main()
