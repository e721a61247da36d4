"""How the CPU time of `regress` and `classify` grows with the number of graphs.

python benchmarks/inference.py
"""

import tempfile
import time
from functools import partial

import pandas as pd

import jointembed as je


def cpu_seconds(count: int, folder: str) -> dict[str, float]:
    graphs = je.simulate_mreg(
        graphs=count, vertices=30, n_components=10, output=f"{folder}/{count}.zarr"
    )
    fit = je.embed(graphs, 10, workers=0)
    fit = fit.assign_coords(high=fit["trait"] > 0)
    verbs = {
        "regress --no-refit": partial(je.regress, fit, "trait", refit=False),
        "regress": partial(je.regress, fit, "trait"),
        "classify --no-refit": partial(je.classify, fit, "high", refit=False),
    }
    seconds = {}
    for name, verb in verbs.items():
        start = time.process_time()
        verb(workers=0)
        seconds[name] = time.process_time() - start
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        cpu_seconds(100, scratch)  # pays for the imports
        table = pd.DataFrame({count: cpu_seconds(count, scratch) for count in (10_000, 100_000)})
    print(table.assign(ratio=table[100_000] / table[10_000]).round(1))
