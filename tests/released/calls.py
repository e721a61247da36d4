"""The calls that wrote each release's stores, and the questions that it then answered from them.

Paths are relative to the folder of that release's archive. Later calls read earlier outputs.
"""

from typing import Any, NamedTuple

import jointembed as je


class Call(NamedTuple):
    function: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    @property
    def output(self):
        return self.options["output"]

    def run(self, **changes):
        return getattr(je, self.function)(*self.arguments, **(self.options | changes))


def call(function, *arguments, **options):
    return Call(function, arguments, options)


def multiplex(name, output, **options):
    tables = {"covariates": "inputs/traits.csv", "vertices": "inputs/atlas.csv"}
    source = f"inputs/{name}.csv"
    return call("import_graphs", source, format="multiplex", output=output, **tables, **options)


def event_log(name, output, **options):
    source = f"inputs/{name}.csv"
    return call("import_graphs", source, time_column="time", every="1d", output=output, **options)


def embed(graphs, output, n_components=2, **options):
    return call("embed", graphs, n_components, output=output, **options)


def regress(source, output, **options):
    return call("regress", source, "score", folds=3, permutations=19, output=output, **options)


def classify(source, output, **options):
    return call("classify", source, "kind", folds=3, permutations=19, output=output, **options)


def interpret(result, output, graphs="dense.zarr", **options):
    return call("interpret", result, graphs=graphs, resamples=2, top=4, output=output, **options)


def associate(graphs, targets, output, **options):
    return call("associate", graphs, targets, permutations=19, top=4, output=output, **options)


def linkpred(graphs, output, **options):
    return call("linkpred", graphs, top=3, output=output, **options)


FORMAT_1_CALLS = [
    multiplex("dense", "dense.zarr", storage="dense", chunk_size=10),
    multiplex("sparse", "sparse.zarr", storage="sparse", chunk_size=10),
    multiplex("missing", "missing.zarr"),
    multiplex("later", "later.zarr"),
    multiplex("dense", "appended.zarr", chunk_size=10),
    multiplex("later", "appended.zarr", append=True),
    call(
        "simulate_mreg",
        graphs=8,
        vertices=20,
        n_components=2,
        class_loadings=[[6, 2], [2, 6]],
        output="mreg.zarr",
    ),
    call("simulate_sbm", graphs=3, vertices=30, blocks=2, within=0.7, output="sbm.zarr"),
    call("simulate_overlapping_sbm", graphs=2, vertices=18, blocks=3, output="overlapping.zarr"),
    embed("dense.zarr", "joint.zarr"),
    embed("dense.zarr", "greedy.zarr", method="greedy", diagonal="fit"),
    embed("dense.zarr", "mase.zarr", method="mase"),
    embed("dense.zarr", "omnibus.zarr", method="omnibus"),
    embed("sparse.zarr", "eigenmap.zarr", method="eigenmap"),
    embed("dense.zarr", "pca.zarr", method="pca"),
    embed("dense.zarr", "centred.zarr", center=True, weights="log"),
    embed("dense.zarr", "centred.nc", center=True, weights="rank"),
    embed("dense.zarr", "auto.zarr", n_components="auto", max_components=4),
    embed("dense.zarr", "debiased.zarr", debias=True),
    embed("missing.zarr", "gaps.zarr", center=True),
    call("project", "joint.zarr", "sparse.zarr", output="projection.zarr"),
    call("project", "joint.zarr", "sparse.zarr", output="projection.nc"),
    regress("joint.zarr", "regression.zarr", adjust=["age"]),
    regress("joint.zarr", "regression.nc", group="subject"),
    regress("pca.zarr", "regression-on-pca.zarr", adjust=["kind"]),
    classify("joint.zarr", "classes.zarr", group="subject"),
    classify("joint.zarr", "classes.nc", classifier="logistic"),
    interpret("joint.zarr", "patterns.zarr"),
    interpret("joint.zarr", "patterns.nc"),
    interpret("regression.zarr", "effect.zarr"),
    linkpred("sbm.zarr", "links.zarr", ranks=[2], holdout=0.3, epochs=20),
    linkpred(
        "sbm.zarr",
        "links.nc",
        methods=["svd", "sgd"],
        holdout=0.3,
        epochs=10,
        repeats=2,
        embeddings=True,
        curves=True,
    ),
    embed("dense.zarr", "joint.csv"),
    embed("dense.zarr", "pca.csv", method="pca"),
    regress("joint.zarr", "regression.csv"),
    classify("joint.zarr", "classes.csv"),
    interpret("joint.zarr", "patterns.csv"),
    linkpred("sbm.zarr", "links.csv", methods=["svd"], holdout=0.3),
    call("top_edges", "links.zarr", output="edges.csv"),
]

# Only b51101c took these settings for a baseline. It ignored them, and recorded them.
IGNORED_SETTINGS_CALLS = [
    embed("dense.zarr", "idle-pca.zarr", method="pca", max_passes=2, tolerance=0.1),
    embed("dense.zarr", "idle-omnibus.zarr", method="omnibus", max_passes=2, tolerance=0.1),
]

FORMAT_2_CALLS = [
    multiplex("directed", "directed.zarr", directed=True),
    multiplex("directed", "sparse-directed.zarr", directed=True, storage="sparse"),
    multiplex("correlations", "correlations.zarr"),
    event_log("events", "series.zarr"),
    event_log("events", "appended-series.zarr", directed=True, storage="sparse"),
    event_log("later-events", "appended-series.zarr", directed=True, append=True),
    call("import_graphs", "inputs/bipartite.csv", bipartite="yes", output="bipartite.zarr"),
    call(
        "simulate_mreg",
        graphs=6,
        vertices=12,
        n_components=2,
        directed=True,
        edges="poisson",
        output="counts.zarr",
    ),
    embed("directed.zarr", "directed-fit.zarr"),
    embed("sparse-directed.zarr", "directed-centred.zarr", center=True),
    embed("directed.zarr", "directed-pca.zarr", method="pca"),
    embed("directed.zarr", "directed-poisson.zarr", loss="poisson"),
    embed("dense.zarr", "poisson.zarr", loss="poisson"),
    embed("sparse.zarr", "bernoulli.zarr", loss="bernoulli", weights="binary"),
    embed("sparse.zarr", "effects.zarr", loss="bernoulli", weights="binary", vertex_effects=True),
    embed("dense.zarr", "chosen.zarr", where=["kind=wild"]),
    embed("series.zarr", "series-fit.zarr"),
    embed("appended-series.zarr", "directed-series-fit.zarr"),
    embed("bipartite.zarr", "bipartite-fit.zarr", n_components=1),
    call("score", "joint.zarr", "inputs/pairs.csv", output="scores.zarr"),
    call("score", "bernoulli.zarr", "inputs/pairs.csv", output="scores.nc"),
    regress("dense.zarr", "pair-regression.zarr", adjust=["age", "kind"]),
    regress("missing.zarr", "pair-regression.nc", group="subject", weights=["log", "rank"]),
    regress("correlations.zarr", "correlation-regression.zarr", strata="kind"),
    regress("directed.zarr", "directed-pair-regression.zarr"),
    regress("directed-fit.zarr", "directed-regression.zarr", adjust=["total_weight"]),
    regress("poisson.zarr", "poisson-regression.zarr", refit=False),
    classify("sparse.zarr", "pair-classes.zarr", adjust=["age"]),
    classify("correlations.zarr", "correlation-classes.nc", blocks=6),
    classify("centred.zarr", "ridge-classes.zarr", classifier="ridge"),
    call("predict", "pair-regression.zarr", "later.zarr", output="predictions.zarr"),
    call("predict", "pair-classes.zarr", "later.zarr", output="predictions.nc"),
    interpret("directed-fit.zarr", "directed-patterns.zarr", "directed.zarr", group="subject"),
    call("changes", "series-fit.zarr", top=3, output="changes.zarr"),
    call("changes", "directed-series-fit.zarr", top=3, output="changes.nc"),
    associate("dense.zarr", ["score", "kind"], "association.zarr", adjust=["age"]),
    associate("directed.zarr", ["score"], "association.nc", group="subject", weights="log"),
    linkpred(
        "sparse.zarr",
        "listed-links.zarr",
        weights="binary",
        methods=["joint", "degree", "adamic-adar", "katz"],
        ranks=[2],
        test="inputs/pairs.csv",
    ),
    linkpred(
        "counts.zarr",
        "directed-links.zarr",
        weights="binary",
        methods=["svd", "bernoulli", "stack"],
        ranks=[1],
        holdout=0.3,
        embeddings=True,
    ),
    linkpred("series.zarr", "forecast.zarr", forecast=2),
    linkpred("appended-series.zarr", "forecast.nc", forecast=1),
    call("score", "joint.zarr", "inputs/pairs.csv", output="scores.csv"),
    regress("dense.zarr", "pair-regression.csv"),
    call("predict", "pair-classes.zarr", "later.zarr", output="predictions.csv"),
    call("changes", "series-fit.zarr", output="changes.csv"),
    associate("dense.zarr", ["score"], "association.csv"),
    linkpred("series.zarr", "forecast.csv", forecast=1),
    call("top_edges", "forecast.zarr", output="next-edges.csv"),
]

CALLS = {
    "b51101c": FORMAT_1_CALLS + IGNORED_SETTINGS_CALLS,
    "deb55c1": FORMAT_1_CALLS + FORMAT_2_CALLS,
}


def outputs(release, endings):
    """The names of what that release's calls wrote, of those that end so."""
    names = dict.fromkeys(each.output for each in CALLS[release])
    return [name for name in names if name.endswith(endings)]


def new_graphs_for(name):
    """A collection on the vertices of the fit or model of that name."""
    if name.startswith("directed"):
        return "directed.zarr"
    if name.startswith("correlation"):
        return "correlations.zarr"
    return "later.zarr"


def questions(release):
    """By name, the calls whose answers follow from a stored result, with nothing left to chance."""
    asked = []
    for each in CALLS[release]:
        name = each.output
        if name.endswith(".csv") or "series" in name or "bipartite" in name:
            continue
        if each.function in ("embed", "project"):
            asked.append(call("project", name, new_graphs_for(name)))
        elif each.function == "linkpred":
            asked.append(call("top_edges", name))
        elif each.function in ("regress", "classify") and release != "b51101c":
            asked.append(call("predict", name, new_graphs_for(name)))
    if release != "b51101c":
        for name in ("centred.zarr", "directed-fit.zarr", "poisson.zarr", "effects.zarr"):
            asked.append(call("score", name, "inputs/pairs.csv"))
    return {f"{each.function} {each.arguments[0]}": each for each in asked}
