"""`communities` and `cluster-graphs` on known groups, and where there are none."""

import os
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

import jointembed as je
from benchmarks import workloads
from benchmarks.measure import in_new_process, run_command
from benchmarks.series import HOLIDAYS, bikes, chances, draw, school
from jointembed.runner import LocalRunner
from jointembed.store.collections import write_collection

RUNS = 100


def known_communities(data):
    """By name, a collection and each vertex's known group, or NaN."""
    aucs = je.import_graphs(data / "aucs/edges.csv", vertices=data / "aucs/people.csv")
    groups = aucs.vertices["group"]
    firm = {"format": "multiplex", "directed": True, "vertices": data / "lazega/lazega_nodes.txt"}
    lazega = je.import_graphs(data / "lazega/lazega.edges", **firm)
    trips, contacts = bikes(data, "1mo"), school(data, "1h")
    cities = pd.read_csv(data / "bikes/stations.csv").groupby("station_id")["landmark"].first()
    log = pd.read_csv(data / "school/primaryschool.csv.gz", sep="\t")
    classes = pd.concat([log.groupby(f"id{k}")[f"c{k}"].first() for k in (1, 2)])
    classes = classes[~classes.index.duplicated() & (classes != "Teachers")]
    return {
        "aucs": (aucs, groups.where(groups.map(groups.value_counts()) >= 4)),
        "bikes": (trips, cities.reindex(trips.vertices.index.astype(int))),
        "school": (contacts, classes.reindex(contacts.vertices.index.astype(int))),
        "lazega": (lazega, lazega.vertices["nodeOffice"]),
    }


def agreement(known, labels):
    is_known = pd.notna(np.asarray(known))
    return adjusted_rand_score(np.asarray(known)[is_known], np.asarray(labels)[is_known])


def real_communities(setup):
    """Adjusted Rand indexes. The peers need --graspologic, with leidenalg in the same Python."""
    for name, (graphs, known) in known_communities(setup.data).items():
        k, chosen = known.nunique(), je.communities(graphs)
        row = {"collection": name, "known": k}
        row["given"] = agreement(known, je.communities(graphs, k)["community"])
        row |= {"chosen": agreement(known, chosen["community"]), "k": int(chosen["n_communities"])}
        if setup.graspologic:
            stack, labels = setup.scratch / "stack.npy", setup.scratch / "labels.npz"
            np.save(stack, graphs.to_xarray().values)
            script = Path(__file__).with_name("community_peers.py")
            run_command(setup.graspologic, script, stack, k, labels)
            row |= {peer: agreement(known, found) for peer, found in np.load(labels).items()}
        yield row


def blocks(rng, matrices, n=120, degrees=None, present=None, counts=False):
    """Graphs with these block `matrices` (graph, k, k), and each vertex's block."""
    labels = np.arange(n) * len(matrices[0]) // n
    means = np.asarray(matrices)[:, labels][:, :, labels]
    if degrees is not None:
        means = means * np.outer(degrees, degrees)
    if present is not None:
        means = means * present[:, :, None] * present[:, None]
    return draw(rng, means, counts=counts), labels


def within_and_between(k, within, between):
    return between + (within - between) * np.eye(k)


def _coming_and_going(rng):
    """Each vertex has edges in six of 20 graphs, or fewer."""
    starts, times = rng.integers(-4, 19, 150), np.arange(20)[:, None]
    present = (times >= starts) & (times < starts + 6)
    return blocks(rng, [within_and_between(3, 0.5, 0.15)] * 20, 150, present=present)


def _uneven_blocks(rng):
    labels = np.repeat(range(4), [100, 100, 10, 10])
    means = (np.diag([0.3, 0.3, 0.9, 0.9]) + 0.005)[labels][:, labels]
    return draw(rng, np.tile(means, (3, 1, 1))), labels


def _simulated(simulate, rng):
    graphs = simulate(graphs=10, seed=int(rng.integers(10**6)))
    return graphs, graphs.vertices["block"]


def _one_block(stack):
    return stack, np.zeros(stack.shape[1])


def _saturating(rng):
    sizes = rng.normal(0, 1.3, (100, 1))
    return _one_block(draw(rng, np.tile(expit(sizes + sizes.T - 2), (30, 1, 1))))


PLANTED_COMMUNITIES = {
    "layers that cancel": lambda r: blocks(
        r, [within_and_between(3, 0.22, 0.08), within_and_between(3, 0.08, 0.22)] * 5
    ),
    "one layer in 20": lambda r: blocks(
        r, [within_and_between(3, 0.4, 0.05)] + [np.full((3, 3), 0.165)] * 19
    ),
    "disjoint blocks": lambda r: _simulated(je.simulate_sbm, r),
    "overlapping blocks": lambda r: _simulated(je.simulate_overlapping_sbm, r),
    "eight blocks, with hubs": lambda r: blocks(
        r, [within_and_between(8, 0.3, 0.05)] * 6, 160, r.lognormal(0, 0.4, 160)
    ),
    "one graph of two sides": lambda r: blocks(r, [within_and_between(2, 0.02, 0.4)], 60),
    "two large blocks, two small": _uneven_blocks,
    "100 thin graphs": lambda r: blocks(r, [within_and_between(4, 0.01, 0.002)] * 100),
    "vertices come and go": _coming_and_going,
    "none: even degrees": lambda r: blocks(r, np.full((10, 1, 1), 0.1)),
    "none: one graph, with hubs": lambda r: blocks(
        r, np.full((1, 1, 1), 0.1), degrees=r.lognormal(0, 0.7, 120)
    ),
    "none: hubs": lambda r: blocks(r, np.full((20, 1, 1), 0.08), degrees=r.lognormal(0, 0.9, 120)),
    "none: hubs that saturate": _saturating,
    "none: hubs, counts, uneven sizes": lambda r: blocks(
        r, r.lognormal(-0.7, 1, (20, 1, 1)), degrees=r.lognormal(0, 0.9, 120), counts=True
    ),
    "none: layers that repeat": lambda r: _one_block(draw(r, np.full((10, 120, 120), 0.1), 0.9)),
}


def planted_communities(setup):
    """The share of runs with the right number, and the mean adjusted Rand index."""
    for name, make in PLANTED_COMMUNITIES.items():
        runs = []
        for seed in range(RUNS // 2):
            graphs, known = make(np.random.default_rng([5, seed]))
            found = je.communities(graphs)
            community = found["community"].values
            is_right = int(found["n_communities"]) == len(np.unique(known))
            index = agreement(np.asarray(known)[community >= 0], community[community >= 0])
            runs.append({"right number": is_right, "index": index})
        yield {"design": name, **pd.DataFrame(runs).mean()}


def large_communities(setup):
    """100 graphs on 100,000 vertices with a million edges each, beside `embed`; k = d = 10."""
    path = str(setup.scratch / "sparse.zarr")
    write_collection(workloads.sparse(100, 100_000, 1_000_000).on(LocalRunner(2)), path)
    os.sync()  # or the first run would share the machine with the writing
    for verb in ("embed", "communities"):
        yield {"verb": verb} | in_new_process(_timed, verb, path)


def _timed(verb, path):
    start = time.perf_counter()
    getattr(je, verb)(path, 10, workers=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": time.perf_counter() - start, "peak MB": peak}


def kinds(rng, sizes, volumes=1.0, moved=4, degrees=1.0):
    """Graphs of two or three kinds, in each of which other vertices have changed community."""
    patterns = [chances(rng, 2, changes=[1], moved=k * moved)[1] for k in range(len(sizes))]
    labels = np.repeat(np.arange(len(sizes)), sizes)
    means = np.array(patterns)[labels] * np.reshape(volumes, (-1, 1, 1))
    return draw(rng, means * np.outer(degrees, degrees), counts=True), labels


def _gradient(rng):
    """The graphs lie evenly between two kinds."""
    one, other = chances(rng, 2, changes=[1], moved=6)
    shares = rng.random((60, 1, 1))
    return draw(rng, 5 * (shares * one + (1 - shares) * other), counts=True), np.zeros(60)


def _hubs(rng):
    return rng.lognormal(0, 0.8, 45)


PLANTED_CLUSTERS = {
    "two kinds": lambda r: kinds(r, [20, 20], 2),
    "three kinds, uneven sizes": lambda r: kinds(r, [20] * 3, r.lognormal(2, 0.7, 60), 5, _hubs(r)),
    "a small kind": lambda r: kinds(r, [54, 6], 3),
    "none": lambda r: kinds(r, [40]),
    "none: 10 graphs": lambda r: kinds(r, [10]),
    "none: uneven sizes": lambda r: kinds(r, [60], r.lognormal(0, 1.2, 60), degrees=_hubs(r)),
    "none: two sizes": lambda r: kinds(r, [60], np.repeat([1, 10], 30), degrees=_hubs(r)),
    "none: a gradient": _gradient,
}


def graph_clusters(setup):
    """Adjusted Rand indexes, with the number chosen."""
    found = je.cluster_graphs(bikes(setup.data))
    days = found["time"].to_index()
    is_off = days.isin(HOLIDAYS) | (days.day_of_week >= 5)
    yield _cluster_row("bikes by day: days off", is_off, found)
    mice = setup.data / "mice"
    found = je.cluster_graphs(
        je.import_graphs(mice / "edgelists", covariates=mice / "participants.csv")
    )
    yield _cluster_row("mice: genotypes", found["genotype"], found)

    for name, make in PLANTED_CLUSTERS.items():
        runs = []
        for seed in range(RUNS):
            stack, known = make(np.random.default_rng([6, seed]))
            found = je.cluster_graphs(stack)
            runs.append(_cluster_row(name, known[found["graph"].values], found))
        yield {"design": name, **pd.DataFrame(runs).mean(numeric_only=True)}


def _cluster_row(name, known, found):
    k = int(found["n_clusters"])
    row = {"design": name, "k": k, "right number": k == len(np.unique(known))}
    return row | {"index": agreement(known, found["cluster"])}
