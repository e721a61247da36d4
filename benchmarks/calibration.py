"""How often do the tests reject at the 5% level when the target is unrelated to the graphs?

    python benchmarks/calibration.py [--targets 500]

The graphs are those of 24 simulated subjects with 1 to 4 similar scans each.
"""

import argparse

import numpy as np
import pandas as pd
import xarray as xr

import jointembed as je

SUBJECTS = np.repeat(np.arange(24), [1, 2, 3, 4] * 6)
TESTS = {"F": "p_value", "permutation": "permutation_p_value", "last term": "term_p_value"}


def embedded(rng: np.random.Generator) -> xr.Dataset:
    components = rng.random((20, 4)) * (rng.random((20, 4)) < 0.5)
    loadings = rng.uniform(1, 3, (24, 4))[SUBJECTS] + rng.normal(0, 0.2, (len(SUBJECTS), 4))
    noise = rng.normal(0, 0.05, (len(SUBJECTS), 20, 20))
    graphs = np.einsum("ik,sk,tk->ist", loadings, components, components) + noise + noise.mT
    age = loadings[:, 0] + rng.normal(size=len(SUBJECTS))
    return je.embed(graphs, 4).assign_coords(person=("graph", SUBJECTS), age=("graph", age))


def rejections(fit: xr.Dataset, target: np.ndarray, seed: int, **options: str) -> dict[str, bool]:
    fit = fit.assign_coords(y=("graph", target), high=("graph", target > np.median(target)))
    common = {"refit": False, "permutations": 99, "seed": seed, **options}
    regression = je.regress(fit, "y", folds=2, **common)
    p_values = {test: regression[name].values.flat[-1] for test, name in TESTS.items()}
    if "adjust" not in options:
        p_values["classify"] = float(je.classify(fit, "high", folds=4, **common)["p_value"])
    return {test: p_value <= 0.05 for test, p_value in p_values.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=500)
    count = parser.parse_args().targets
    rng = np.random.default_rng(0)
    fit = embedded(rng)
    grouped, adjusted = {"group": "person"}, {"adjust": "age"}
    # The weights of a subject's own noise and of a scan's, and the options.
    designs = {
        "independent scans": (0, 1, {}),
        "independent scans, --adjust": (0, 1, adjusted),
        "trait of the subject, --group": (1, 0, grouped),
        "trait of the scan, --group": (1, 1, grouped),
        "trait of the scan, --group --adjust": (1, 1, grouped | adjusted),
        "trait of the subject, no --group": (1, 0, {}),
    }
    rates = {}
    for name, (shared, own, options) in designs.items():
        outcomes = []
        for seed in range(count):
            target = shared * rng.normal(size=24)[SUBJECTS] + own * rng.normal(size=len(SUBJECTS))
            if "adjust" in options:
                target += 3 * fit["age"].values
            outcomes.append(rejections(fit, target, seed, **options))
        rates[name] = pd.DataFrame(outcomes).mean()
    table = pd.DataFrame.from_dict(rates, orient="index")
    print(table.to_string(float_format="{:.3f}".format, na_rep="-"))


if __name__ == "__main__":
    main()
