"""Ours, tensorly's parafac, scikit-learn's PCA and graspologic's MASE, with d = 10."""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

import jointembed as je
from benchmarks import workloads
from benchmarks.measure import run_command

_CONTENDER = Path(__file__).with_name("contender.py")
COHORTS = {"mice": "mice/edgelists", "mrn114": "mrn114/mat"}


def planted(setup):
    """2,000 binary graphs on 200 vertices, as a float32 array."""
    return side_by_side(workloads.planted(2000, 200), setup)


def real(setup):
    """The mice and mrn114 collections with log weights, as float32 arrays."""
    for name in COHORTS:
        for row in side_by_side(cohort(name, setup), setup):
            yield {"collection": name, **row}


def cohort(name, setup):
    graphs = je.import_graphs(setup.data / COHORTS[name])
    return np.log1p(graphs.to_xarray().values).astype(np.float32)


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


def side_by_side(stack, setup):
    path = setup.scratch / "stack.npy"
    np.save(path, stack)
    pythons = dict.fromkeys(("jointembed", "parafac", "pca"), sys.executable)
    pythons |= {"mase": setup.graspologic} if setup.graspologic else {}
    rows = [{"program": name, **contend(name, path, python=each)} for name, each in pythons.items()]
    return [row | {"times ours": row["seconds"] / rows[0]["seconds"]} for row in rows]


def contend(name, path, python, d=10, repeats=5):
    """The best of some fits, in a process of their own."""
    _, peak, printed = run_command(python, _CONTENDER, name, path, d, repeats)
    return json.loads(printed) | {"peak MB": peak}
