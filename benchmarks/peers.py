"""jointembed, tensorly's parafac and graspologic's MASE on the same arrays, with d = 10."""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

import jointembed as je
from benchmarks import workloads
from benchmarks.measure import run_command

_CONTENDER = Path(__file__).with_name("contender.py")


def planted(setup):
    """2,000 binary graphs on 200 vertices, as a float32 array."""
    return _side_by_side(workloads.planted(2000, 200), setup)


def real(setup):
    """The mice and mrn114 collections with log weights, as float32 arrays."""
    for name, files in (("mice", "mice/edgelists"), ("mrn114", "mrn114/mat")):
        graphs = je.import_graphs(setup.data / files, output=setup.scratch / f"{name}.zarr")
        stack = np.log1p(graphs.to_xarray().values).astype(np.float32)
        for row in _side_by_side(stack, setup):
            yield {"collection": name, **row}


def agreement(setup):
    """Distances between graphs by our MASE and omnibus, against graspologic's."""
    if not setup.graspologic:
        return
    stack = workloads.planted(12, 60, 4).astype(float)
    path, fits = setup.scratch / "stack.npy", setup.scratch / "fits.npz"
    np.save(path, stack)
    run_command(setup.graspologic, _CONTENDER.with_name("graspologic_fits.py"), path, 4, fits)
    for method, theirs in np.load(fits).items():
        ours = pdist(je.embed(stack, 4, method=method).features)
        difference = np.abs(ours / pdist(theirs.reshape(len(stack), -1)) - 1).max()
        yield {"method": method, "largest relative difference": difference}


def _side_by_side(stack, setup):
    path = setup.scratch / "stack.npy"
    np.save(path, stack)
    pythons = {"jointembed": sys.executable, "parafac": sys.executable, "mase": setup.graspologic}
    rows = []
    for name, python in pythons.items():
        if python:
            _, peak, printed = run_command(python, _CONTENDER, name, path, 10, 5)
            rows.append({"program": name, **json.loads(printed), "peak MB": peak})
    return [row | {"times ours": row["seconds"] / rows[0]["seconds"]} for row in rows]
