"""Damage text and GraphML files at random: each must be read, or refused clearly and quickly.

python -m benchmarks.fuzzing [--runs 20000]
"""

import argparse
import signal
import tempfile
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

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
]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 5)):
        at, piece = rng.integers(len(content) + 1), dialects.pick(rng, PIECES)
        piece = bytes([piece]) if isinstance(piece, int) else piece
        span = slice(at, at + int(dialects.pick(rng, [0, 1, 1, 5, 40, 10**6])))
        content[span] = dialects.pick(rng, [b"", piece, piece, content[span] * 2])
    return bytes(content)


def trial(path, rng):
    kind = dialects.pick(rng, ["graphs"] * 4 + ["graphml", "subjects", "vertices"])
    if kind == "graphs":
        path.write_bytes(damaged(dialects.collection(rng)[0]["g0.txt"].encode(), rng))
        matrices(je.import_graphs(path, workers=0, **dialects.pick(rng, OPTIONS)))
    elif kind == "graphml":
        network = nx.from_numpy_array(stack(1, 4)[0])
        nx.set_node_attributes(network, dict(enumerate("abcd")), "label")
        path.write_bytes(damaged("\n".join(nx.generate_graphml(network)).encode(), rng))
        matrices(je.import_graphs(path, workers=0))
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
    signal.signal(signal.SIGALRM, hang)
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder, muted():
        for seed in range(parser.parse_args().runs):
            signal.alarm(SECONDS)
            try:
                trial(Path(folder, "file"), np.random.default_rng(seed))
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
