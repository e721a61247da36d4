"""What an append costs."""

import shutil
import time

import numpy as np

import jointembed as je


def _save(path, m, n, density, seed):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.integers(1, 99, (m, n, n), np.uint8), 1)
    upper *= rng.integers(0, 100, (m, n, n), np.uint8) < 100 * density
    np.save(path, upper + upper.transpose(0, 2, 1))
    return path


def append(setup):
    """Seconds to append 10 graphs to 100 and to 10,000: the median of 9 appends in turn."""
    for storage, n, density in (("dense", 20, 1), ("dense", 64, 1), ("sparse", 200, 0.02)):
        paths = {m: setup.scratch / f"{m}.zarr" for m in (100, 10_000)}
        for m, path in paths.items():
            je.import_graphs(_save(setup.scratch / "first.npy", m, n, density, 0), output=path)
        times = {m: [] for m in paths}
        for number in range(9):
            batch = _save(setup.scratch / f"batch{number}.npy", 10, n, density, number + 1)
            for m, path in paths.items():
                start = time.perf_counter()
                je.import_graphs(batch, output=path, append=True)
                times[m].append(time.perf_counter() - start)
        few, many = (np.median(times[m]) for m in paths)
        yield {"storage": storage, "n": n, "to 100": few, "to 10,000": many, "ratio": many / few}
        for path in paths.values():
            shutil.rmtree(path)
