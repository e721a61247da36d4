"""How often does each test reject at the 5% level, when the graphs say nothing about the target?

    python -m benchmarks.calibration [--runs 1000] [--sources ...] [--designs ...] [--tests ...]

`benchmarks.designs` has the studies. A number is regressed, and classes are classified.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import jointembed as je
from benchmarks import designs
from jointembed.errors import muted

FLIPS = 99


def associate(study, source, options):
    found = je.associate(study.stack, study.target, **options).isel(target=0)
    return {"associate": found.p_value, **found.test_p_value.to_series()}


def pairs(study, source, options):
    return {"pairs": _predictor(study)(study.stack, "y", **options).p_value}


def fit(study, source, options):
    """The loadings are on components that were learnt once, so nothing is refitted."""
    projected = je.project(_components(source), study.stack)
    return {"fit": _predictor(study)(projected, "y", graphs=study.stack, **options).p_value}


def _predictor(study):
    return je.regress if study.covariates["y"].dtype.kind == "f" else je.classify


@cache
def _components(source):
    graphs = designs.source(source)
    return je.embed(graphs.mean + graphs.draw(np.random.default_rng(0), 100), 5)


TESTS = {function.__name__: function for function in (associate, pairs, fit)}


def rejections(tests, source, design, seed):
    study = designs.DESIGNS[design](designs.source(source), np.random.default_rng(seed))
    options = {"covariates": study.covariates, "adjust": study.adjust}
    options |= {"permutations": FLIPS, "seed": seed}
    p_values = {}
    with muted():
        for test in tests:
            if test == "associate" or study.target == "y":  # only `associate` takes interactions
                p_values |= TESTS[test](study, source, options)
    return {name: float(p_value) <= 0.05 for name, p_value in p_values.items()}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--sources", nargs="+", default=["abide", "simulated"])
    parser.add_argument("--designs", nargs="+", default=list(designs.DESIGNS))
    parser.add_argument("--tests", nargs="+", default=list(TESTS))
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    given = parser.parse_args()
    with ProcessPoolExecutor(given.processes, initializer=threadpool_limits, initargs=[1]) as pool:
        for source in given.sources:
            for design in given.designs:
                of_seed = partial(rejections, given.tests, source, design)
                rates = pd.DataFrame(pool.map(of_seed, range(given.runs), chunksize=10)).mean()
                cells = (f"{name} {100 * rate:4.1f}" for name, rate in rates.items())
                print(f"{source:10} {design:17}", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    main()
