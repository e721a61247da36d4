"""How well links are predicted and forecast on real graphs, beside the baselines."""

import json
import sys
import time
from pathlib import Path

import numpy as np

import jointembed as je
from benchmarks.cohorts import mrn114
from benchmarks.measure import run_command
from jointembed.analyses.links.chance import runs_above_chance
from jointembed.analyses.links.standings import best_run, distinct_runs, run_label
from jointembed.errors import muted

_METRICS = {"AUROC": "auroc", "AP": "average_precision", "MRR": "mrr", "hits@10": "hits_at_10"}


def _rows(case, graphs, **options):
    """For each run: means over the graphs, and figures pooled over them."""
    start = time.process_time()
    with muted():
        links = je.linkpred(graphs, workers=0, examples=0, **options)
    seconds = time.process_time() - start
    for run in distinct_runs(links):
        means = {k: run.select(links[v]).mean().item() for k, v in _METRICS.items()}
        pooled = {
            f"pooled {k}": run.select(links[f"pooled_{v}"]).item() for k, v in _METRICS.items()
        }
        yield {"case": case, "run": run_label(links, run), **means, **pooled, "seconds": seconds}


def real_links(setup):
    """Every method on connectomes and on airlines. Seconds are those of a case's whole call."""
    plain = {"vertex_biases": False}
    brains = mrn114("graphml", setup.data)
    yield from _rows("mrn114", brains, methods="all", ranks=[4, 30], **plain)
    airlines = je.import_graphs(setup.data / "euair/EUAirTransportation_multiplex.edges")
    yield from _rows("euair", airlines, methods="all", holdout=0.1, repeats=5, ranks=4, **plain)
    yield from _rows("euair, biases", airlines, methods="sgd", holdout=0.1, repeats=5, ranks=4)


def default_links(setup):
    """The best run of the defaults, and that of the quick methods at ranks 2 and 4."""
    data = setup.data
    triples = {"source_column": 1, "graph_column": 2, "target_column": 3}
    cases = {
        "lazega": je.import_graphs(data / "lazega/lazega.edges", format="multiplex", directed=True),
        "aucs": je.import_graphs(data / "aucs/edges.csv", graph_column="layer"),
        "euair": je.import_graphs(data / "euair/EUAirTransportation_multiplex.edges"),
        "kinships": je.import_graphs(data / "kinships/train.txt", directed=True, **triples),
        "mrn114": mrn114("graphml", data),
        "disjoint": je.simulate_sbm(graphs=20),
        "overlapping": je.simulate_overlapping_sbm(graphs=20),
    }
    for case, graphs in cases.items():
        methods = "svd,nmf,mean,joint" if graphs.space.directed else "svd,nmf,sgd,mean,joint"
        quick = {"methods": methods, "ranks": [2, 4], "vertex_biases": False}
        for name, options in {"default": {}, "quick": quick}.items():
            start = time.process_time()
            with muted():
                links = je.linkpred(graphs, workers=0, **options)
            seconds = time.process_time() - start
            best = best_run(links)
            precision = best.select(links["average_precision"]).mean().item()
            label = run_label(links, best)
            yield {
                "case": case,
                "options": name,
                "best": label,
                "AP": precision,
                "seconds": seconds,
            }


def link_chance(setup, n_draws=100):
    """How often some method is said to beat chance, on graphs whose edges are pure noise."""
    quick = {"methods": "svd,mean,degree,katz", "ranks": [2, 4]}
    cases = {
        "defaults": ((4, 30, 30), {}),
        "one graph": ((1, 40, 40), quick | {"methods": "svd,nmf,degree,katz"}),
        "three repeats": ((3, 30, 30), quick | {"repeats": 3, "holdout": 0.2}),
        "bipartite": ((4, 40, 20), quick),
        "forecast": ((8, 20, 20), {"forecast": 3}),
    }
    rng = np.random.default_rng(0)
    for case, (shape, options) in cases.items():
        n_false = 0
        for _ in range(n_draws):
            stack = 1.0 * (rng.random(shape) < 0.3)
            if case != "bipartite":
                stack = np.triu(stack, 1) + np.triu(stack, 1).mT
            graphs = je.as_graphs(stack, bipartite=case == "bipartite")
            with muted():
                links = je.linkpred(graphs, workers=0, examples=0, top=0, **options)
            n_false += bool(runs_above_chance(links))
        yield {"case": case, "draws": n_draws, "false positives": n_false}


def block_links(setup, n_graphs=20):
    """The standard block models, at rank = blocks."""
    cases = {"disjoint": (je.simulate_sbm, 4), "overlapping": (je.simulate_overlapping_sbm, 5)}
    for case, (simulate, rank) in cases.items():
        yield from _rows(case, simulate(graphs=n_graphs), methods="all", ranks=sorted({4, rank}))


def kinships(setup):
    """The standard split, with processor seconds; and PyKEEN, given --pykeen."""
    folder, columns = setup.data / "kinships", {"source_column": 1, "target_column": 3}
    graphs = je.import_graphs(folder / "train.txt", directed=True, graph_column=2, **columns)
    split = {"test": folder / "test.txt", "exclude": folder / "valid.txt"}
    runs = [(name, 4) for name in ("degree", "katz", "svd", "joint", "bernoulli", "stack")]
    for method, rank in [*runs, ("bernoulli", 100), ("stack", 100)]:
        [row] = _rows("kinships", graphs, methods=method, ranks=rank, **split)
        figures = {name: row[f"pooled {name}"] for name in ("MRR", "hits@10")}
        yield {"run": row["run"], **figures, "seconds": row["seconds"]}
    for model in ("ComplEx", "RESCAL") if setup.pykeen else ():
        script = Path(__file__).with_name("pykeen_fits.py")
        printed = run_command(setup.pykeen, script, folder, model)[2]
        yield {"run": f"PyKEEN {model}", **json.loads(printed.splitlines()[-1])}


def counts_memory(setup):
    """A whole `embed --loss poisson` of the directed layers of drosophila, in a new process."""
    store, edges = setup.scratch / "g.zarr", "drosophila/drosophila_genetic_multiplex.edges"
    je.import_graphs(setup.data / edges, directed=True, output=store)
    options = ["--loss", "poisson", "--workers", "0", "-o", setup.scratch / "fit.zarr"]
    seconds, peak, _ = run_command(sys.executable, "-m", "jointembed", "embed", store, *options)
    yield {"seconds": seconds, "peak MB": peak}
