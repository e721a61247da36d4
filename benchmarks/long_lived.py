"""One Python process that fits again and again."""

import gc
import threading
from contextlib import nullcontext
from itertools import pairwise

import psutil

import jointembed as je
from benchmarks.measure import dask_workers, in_new_process

_FITS = {"workers=0": 100, "workers=2": 5, "client": 200}


def long_lived(setup):
    """What a process and its workers gain in two series of fits of 16 MB, after the first fit."""
    path = setup.scratch / "graphs.zarr"
    je.simulate_mreg(graphs=800, vertices=100, chunk_size=100, output=path)
    for place, fits in _FITS.items():
        for series, gains in enumerate(in_new_process(_gains, path, place, fits), 1):
            yield {"place": place, "series": series, "fits": fits, **gains}


def _gains(path, place, fits):
    with dask_workers(2, "2GB") if place == "client" else nullcontext() as client:
        options = {"client": client} if client else {"workers": int(place[-1])}
        usages = []
        for count in (1, fits, fits):
            for seed in range(count):
                je.embed(path, 3, seed=seed, **options)
            usages.append(_usage(client))
    return [{name: new[name] - old[name] for name in new} for old, new in pairwise(usages)]


def _usage(client):
    own, workers = _own_usage(), client.run(_own_usage).values() if client else ()
    return own | {f"workers' {name}": sum(each[name] for each in workers) for name in own}


def _own_usage():
    gc.collect()
    process = psutil.Process()
    megabytes = process.memory_info().rss / 1e6
    return {"MB": megabytes, "threads": threading.active_count(), "files": process.num_fds()}
