"""The calls that the first release answered. Each runs in a folder laid out as released.zip is."""

import numpy as np
from scipy import sparse

import jointembed as je

TABLES = {"covariates": "inputs/traits.csv", "vertices": "inputs/atlas.csv"}


def imported(name, **options):
    return je.import_graphs(f"inputs/{name}.csv", format="multiplex", **TABLES, **options)


def swept(job):
    return je.open_result(je.submit(job, workers=0).results["sweep"])


def nearly_unobserved():
    """The first graph has one pair left."""
    stack = je.open_graphs("dense.zarr").to_xarray().values
    stack[0] = np.nan
    stack[0, 0, 1] = stack[0, 1, 0] = 5
    return stack


def large():
    """Sparse graphs with two planted patterns, on too many vertices for a sketch at d = 2."""
    random, n = np.random.RandomState(1), 1200  # this generator's stream never changes
    patterns = np.zeros((2, n))
    patterns[0, :30], patterns[1, 20:50] = random.uniform(0.5, 1.5, (2, 30))
    graphs = []
    for loadings in random.uniform([1, 0], [9, 4], (8, 2)):
        matrix = patterns.T * loadings @ patterns
        matrix[tuple(random.randint(n, size=(2, 200)))] += 1
        upper = sparse.triu(matrix, 1, format="csr")
        graphs.append(upper + upper.T)
    return graphs


def large_blocks():
    return je.simulate_sbm(graphs=3, vertices=1100, blocks=2, within=0.04, between=0.002)


def call(function, *arguments, **options):
    """The call, put off. An argument that is itself a function stands for its result."""
    return lambda **more: function(
        *(each() if callable(each) else each for each in arguments), **options, **more
    )


def fit(graphs="dense.zarr", n_components=2, **options):
    return call(je.embed, graphs, n_components, **options)


def analysis(function, *arguments, graphs="dense.zarr", **options):
    return call(function, *arguments, graphs=graphs, **options)


# These are kept in the zip, as NAME.zarr. Later ones read the earlier.
COLLECTIONS = {
    "dense": call(imported, "dense", storage="dense", chunk_size=10),
    "sparse": call(imported, "sparse", storage="sparse", chunk_size=10),
    "missing": call(imported, "missing"),
    "later": call(imported, "later"),
    "mreg": call(
        je.simulate_mreg, graphs=8, vertices=20, n_components=2, class_loadings=[[6, 2], [2, 6]]
    ),
    "sbm": call(je.simulate_sbm, graphs=3, vertices=36, blocks=2, within=0.7, between=0.1),
}
FITS = {
    "joint": fit(),
    "greedy": fit(method="greedy"),
    "mase": fit(method="mase"),
    "omnibus": fit(method="omnibus"),
    "eigenmap": fit("sparse.zarr", method="eigenmap"),
    "pca": fit(method="pca"),
    "centred": fit(center=True, weights="log"),
    "auto": fit(n_components="auto", max_components=4),
    "debiased": fit(debias=True),
    "gaps": fit("missing.zarr", center=True),
}
RESULTS = {
    "projection": call(je.project, "joint.zarr", "sparse.zarr"),
    "regression": analysis(je.regress, "joint.zarr", "score", adjust=["age"], folds=3),
    "classes": analysis(je.classify, "joint.zarr", "kind", group="subject", folds=3),
    "patterns": analysis(je.interpret, "joint.zarr", resamples=3, top=4),
    "effect": analysis(je.interpret, "regression.zarr", resamples=3, top=4),
    "links": call(je.linkpred, "sbm.zarr", ranks=[2], holdout=0.3, top=3),
}

# Of these, only the figures are kept.
OTHERS = {
    "import-edge-lists": call(
        je.import_graphs,
        "inputs/directed",
        symmetrize="max",
        id_pattern=r"(?P<id>(?P<site>[a-z]+)_\d)",
    ),
    "import-stack": call(je.import_graphs, "inputs/stack.npy"),
    "simulate-mreg": call(je.simulate_mreg, graphs=4, vertices=20, self_loops=True, seed=3),
    "simulate-sparse-sbm": call(je.simulate_sbm, graphs=2, vertices=200, within=0.05, between=0.01),
    "simulate-overlapping": call(je.simulate_overlapping_sbm, graphs=2, vertices=30, blocks=3),
    "embed-sparse": fit("sparse.zarr"),
    "embed-centred": fit(center=True),
    "embed-sparse-centred": fit("sparse.zarr", center=True),
    "embed-diagonal": fit(diagonal="fit", restarts=1),
    "embed-rank": fit(weights="rank"),
    "embed-binary": fit("sparse.zarr", 1, weights="binary"),
    "embed-missing": fit("missing.zarr"),
    "embed-undetermined": fit(nearly_unobserved),
    "embed-missing-greedy": fit("missing.zarr", method="greedy"),
    **{f"embed-sparse-{m}": fit("sparse.zarr", method=m) for m in ("mase", "omnibus", "pca")},
    "embed-dense-eigenmap": fit(method="eigenmap"),
    "embed-large": fit(large),
    "embed-large-centred": fit(large, center=True),
    "embed-large-greedy": fit(large, method="greedy"),
    **{f"project-{name}": call(je.project, f"{name}.zarr", "later.zarr") for name in FITS},
    "project-missing": call(je.project, "joint.zarr", "missing.zarr"),
    "regress-grouped": analysis(je.regress, "joint.zarr", "score", group="subject", refit=False),
    "regress-pca": analysis(je.regress, "pca.zarr", "score", adjust=["kind"], folds=3),
    "classify-logistic": analysis(
        je.classify, "joint.zarr", "kind", classifier="logistic", folds=3, permutations=19
    ),
    "linkpred-hinge": call(
        je.linkpred,
        "sparse.zarr",
        weights="binary",
        methods=["sgd"],
        loss="hinge",
        ranks=[1, 2],
        holdout=0.3,
        repeats=2,
        epochs=20,
        embeddings=True,
        curves=True,
        examples=0,
        top=0,
    ),
    "linkpred-large": call(je.linkpred, large_blocks, ranks=[2], epochs=30, top=3, examples=0),
    "edges": call(je.top_edges, "links.zarr"),
    "edges-of-svd": call(je.top_edges, "links.zarr", "svd", 2),
    "sweep": call(swept, "sweep.toml"),
    "sweep-of-all-stages": call(swept, "stages.toml"),
}
CASES = COLLECTIONS | FITS | RESULTS | OTHERS

# The first release ignored these settings for baselines, and recorded them all the same.
IDLE = {f"idle-{m}": fit(method=m, max_passes=2, tolerance=0.1) for m in ("pca", "omnibus")}
