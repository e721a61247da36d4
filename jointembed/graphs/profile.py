"""A profile of a collection, by which a model can tell that new graphs are unlike its own."""

import json
import math

import numpy as np

from jointembed.graphs.collection import Graphs
from jointembed.graphs.sources import DivisibleSource
from jointembed.runner import Load

# The sample is the first graphs of so many blocks, and about so many bytes of each. More would
# give a surer profile, and take longer to read.
_SAMPLED_BLOCKS = 3
_BYTES_FROM_BLOCK = 2**20
# New graphs are *unlike* the old if a median lies this factor outside the old range, as that of
# another cohort may. Beyond the second factor, other units or another pipeline are the likely
# cause. Wider margins let more differences pass.
UNLIKE = 1.25
FAR_UNLIKE = 3


def profile(graphs: Graphs) -> str:
    """As JSON: the 5%, 50% and 95% points of density and of mean edge weight, in a sample."""
    spans = graphs.spans[:: math.ceil(len(graphs.spans) / _SAMPLED_BLOCKS)]
    size = int(np.clip(_BYTES_FROM_BLOCK * len(graphs) // (graphs.nbytes + 1), 4, 64))
    # Large graphs are read in pieces, whose sums are added for each span.
    loads, span_of_load = [], []
    for number, (start, stop) in enumerate(spans):
        stop = min(stop, start + size)
        if isinstance(graphs.source, DivisibleSource):
            pieces = graphs.source.pieces(start, stop)
        else:
            pieces = [graphs.source(start, stop)]
        loads += pieces
        span_of_load += [number] * len(pieces)
    sums: list = [0] * len(spans)
    of_pieces = graphs.runner.map(_edge_sums, loads, "sampling")
    for number, of_piece in zip(span_of_load, of_pieces, strict=True):
        sums[number] += of_piece
    n_edges, n_missing, weights = np.hstack(sums)
    with np.errstate(all="ignore"):
        densities = n_edges / (graphs.space.n_pairs(loops=False) - n_missing)
        mean_weights = weights / n_edges
    return json.dumps(
        {"density": _quantiles(densities), "mean edge weight": _quantiles(mean_weights)}
    )


def differences(old: str, new: str, scale_matters: bool, margin: float) -> list[str]:
    """A message for each median of a `new` profile that is so far outside the `old` one's range."""
    new_quantiles = json.loads(new)
    messages = []
    for name, old_quantiles in json.loads(old).items():
        matters = scale_matters or name == "density"
        if not (matters and old_quantiles and new_quantiles[name]):
            continue
        low, old_median, high = old_quantiles
        _, new_median, _ = new_quantiles[name]
        if not low / margin <= new_median <= high * margin:
            messages.append(
                f"The new graphs' {name} is about {new_median:.3g}, and the training graphs' "
                f"{old_median:.3g}, so what was learnt may not carry over. Check that both come "
                "from the same pipeline, in the same units."
            )
    return messages


def _quantiles(values: np.ndarray) -> list[float]:
    known = values[np.isfinite(values)]
    return np.quantile(known, [0.05, 0.5, 0.95]).tolist() if len(known) else []


def _edge_sums(load: Load) -> np.ndarray:
    """(3, graph): the numbers of edges and of missing pairs, and the sum of absolute weights."""
    block = load().with_zero_loops()
    missing = np.isnan(block.weights)
    sizes = np.abs(block.weights)
    sizes[missing] = 0
    return np.array([block.sum_by_graph(values) for values in (sizes > 0, missing, sizes)], float)
