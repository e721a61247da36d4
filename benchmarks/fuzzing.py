"""Damage text and XML files at random: each must be read, or refused clearly and quickly.

python -m benchmarks.fuzzing [--runs 20000] [--kinds gexf mtx]
"""

import argparse
import io
import signal
import tempfile
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp

import jointembed as je
from jointembed.errors import muted
from jointembed.formats.covariates import join_covariates
from tests.formats import dialects
from tests.formats.samples import matrices, stack

SECONDS = 10
PIECES = [
    *b',;\t |"#%\n\r.-+e0 19{}<>/&=\x00\xff',
    *b"NaN inf 1e999 # data <node/>".split(),
    b"9" * 30,
]
OPTIONS = [
    *[{}] * 8,
    *({"format": each} for each in ("edgelist", "matrix", "multiplex", "extended-multiplex")),
    *({name: each} for name in ("header", "row_names", "comments") for each in ("yes", "no")),
    {"format": "strict-triangle"},
    {"flattened": "upper"},
    {"graph_column": "1"},
    {"weight_column": "none", "symmetrize": "sum"},
    {"bipartite": "yes"},
    {"timeseries": True, "time_axis": "rows"},
]
LOG_OPTIONS = [
    *[{}] * 3,
    {"header": "yes"},
    {"header": "no"},
    {"bipartite": "yes"},
    {"missing_ends": "drop"},
    {"time_unit": "serial"},
]
NETWORK_OPTIONS = [
    *[{}] * 3,
    {"directed": True},
    {"repeats": "sum"},
    {"graph_column": "time", "weight_column": "fibers"},
    {"graph_column": "fibers"},
]
KINDS = [*["graphs"] * 4, "log", "log", "graphml", "gexf", "mtx", "subjects", "vertices"]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 5)):
        at, piece = rng.integers(len(content) + 1), dialects.pick(rng, PIECES)
        piece = bytes([piece]) if isinstance(piece, int) else piece
        span = slice(at, at + int(dialects.pick(rng, [0, 1, 1, 5, 40, 10**6])))
        content[span] = dialects.pick(rng, [b"", piece, piece, content[span] * 2])
    return bytes(content)


def network_file(kind, rng):
    """GraphML or GEXF with labels, a default, and perhaps times."""
    network = nx.from_numpy_array(stack(1, 4)[0])
    nx.set_node_attributes(network, dict(enumerate("abcd")), "label")
    nx.set_edge_attributes(network, 2, "fibers")
    network.graph["edge_default"] = {"fibers": 1}
    if kind == "graphml":
        return "\n".join(nx.generate_graphml(network)).encode()
    if rng.integers(2):
        network.edges[0, 1]["spells"] = [(1, 2), (4, 5)]
        network.edges[1, 2]["fibers"] = [(3, 1, 2), (4, 2, 5)]
    return "\n".join(nx.generate_gexf(network)).encode()


def market_file(rng):
    file = io.BytesIO()
    layout = dialects.pick(rng, [sp.coo_array, np.array])
    symmetry = dialects.pick(rng, ["general", "symmetric"])
    scipy.io.mmwrite(file, layout(stack(1, 4)[0]), symmetry=symmetry)
    return file.getvalue()


def trial(path, rng, kinds):
    kind = dialects.pick(rng, kinds)
    if kind == "graphs":
        path.write_bytes(damaged(dialects.collection(rng)[0]["g0.txt"].encode(), rng))
        matrices(je.import_graphs(path, workers=0, **dialects.pick(rng, OPTIONS)))
    elif kind == "log":
        content, time_column, _ = dialects.log(rng)
        path.write_bytes(damaged(content.encode(), rng))
        options = {"time_column": time_column, "every": "1w", **dialects.pick(rng, LOG_OPTIONS)}
        matrices(je.import_graphs(path, workers=0, **options))
    elif kind in ("graphml", "gexf", "mtx"):
        content = market_file(rng) if kind == "mtx" else network_file(kind, rng)
        path.write_bytes(damaged(content, rng))
        matrices(je.import_graphs(path, workers=0, **dialects.pick(rng, NETWORK_OPTIONS)))
    else:
        ids, content, _ = dialects.subjects(rng)
        path.write_bytes(damaged(content.encode(), rng))
        if kind == "subjects":
            join_covariates(pd.Index(ids), str(path))
        else:
            np.save(path.with_name("s.npy"), stack(2, 7))
            options = {"vertices": path, "drop_unlisted": bool(rng.integers(2))}
            matrices(je.import_graphs(path.with_name("s.npy"), workers=0, **options))


def hang(*_):
    raise KeyboardInterrupt(f"no answer in {SECONDS} s")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.fuzzing", description=__doc__)
    parser.add_argument("--runs", type=int, default=20000)
    parser.add_argument("--kinds", nargs="+", choices=sorted(set(KINDS)), default=KINDS)
    arguments = parser.parse_args()
    signal.signal(signal.SIGALRM, hang)
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder, muted():
        for seed in range(arguments.runs):
            signal.alarm(SECONDS)
            try:
                trial(Path(folder, "file"), np.random.default_rng(seed), arguments.kinds)
                outcome = "read"
            except je.InputError as error:
                # Only an error of ours names a cause. Any other was caught by the last resort.
                outcome = f"unclear: {error.__cause__!r:.70}" if error.__cause__ else "refused"
            except (Exception, KeyboardInterrupt) as error:
                outcome = f"FAILED: {error!r:.70}"
            if outcome not in outcomes:
                print(f"seed {seed}: {outcome}", flush=True)
            outcomes[outcome] += 1
    print(pd.Series(outcomes).to_string())


if __name__ == "__main__":
    main()
