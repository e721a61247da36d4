"""How well links are predicted and forecast on real graphs, beside the baselines."""

import json
import sys
import time
from pathlib import Path

import jointembed as je
from benchmarks.cohorts import mrn114
from benchmarks.measure import run_command
from jointembed.analyses.links.standings import distinct_runs, run_label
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
    brains = mrn114("graphml", setup.data)
    yield from _rows("mrn114", brains, methods="all", weights="binary", ranks=[4, 30])
    airlines = je.import_graphs(setup.data / "euair/EUAirTransportation_multiplex.edges")
    yield from _rows("euair", airlines, methods="all", holdout=0.1, repeats=5, ranks=4)
    biased = {"methods": "sgd", "vertex_biases": True}
    yield from _rows("euair, biases", airlines, holdout=0.1, repeats=5, ranks=4, **biased)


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
