"""A likelihood's terms on listed pairs of sparse graphs, in compiled loops."""

from dataclasses import dataclass

import numpy as np

from jointembed.graphs.blocks import SparseBlock
from jointembed.graphs.edge_products import compiled
from jointembed.graphs.observations import Family, Predictor, Terms, Totals

_RUN = 2**15  # pairs whose vertices' rows stay in the cache from one loop to the next


@dataclass(frozen=True, eq=False)
class ListedPairs:
    block: SparseBlock  # in any order within a graph, and perhaps with repeats
    counts: np.ndarray  # how many pairs each stands for
    totals: Totals
    has_non_edges: bool

    @property
    def nbytes(self) -> int:
        return self.block.nbytes + self.counts.nbytes

    def terms(self, family: Family, predictor: Predictor, squared: bool = False) -> Terms:
        block, effects = self.block, predictor.vertex_effects
        vectors = np.ascontiguousarray(predictor.vectors, np.float32)
        loadings = np.ascontiguousarray(predictor.loadings * (1 + block.directed), np.float32)
        slopes = (vectors**2, loadings**2) if squared else (vectors, loadings)
        by_vector, by_loading = np.zeros(vectors.shape), np.zeros(loadings.shape)
        by_effect = np.zeros((len(block), 0 if effects is None else len(vectors)))
        losses, sums = np.zeros((2, len(block)))
        for i in range(len(block)):
            for start in range(block.offsets[i], block.offsets[i + 1], _RUN):
                run = slice(start, min(start + _RUN, block.offsets[i + 1]))
                ends = block.rows[run], block.cols[run] + block.n_vertices * block.directed
                eta = _products(*ends, vectors, loadings[i])
                if predictor.intercepts is not None:
                    eta += predictor.intercepts[i]
                if effects is not None:
                    eta += effects[i, ends[0]] + effects[i, ends[1]]
                loss, values = family(np, eta, block.weights[run], self.counts[run])
                losses[i] += loss.sum(dtype=float)
                sums[i] += values.sum(dtype=float)
                totals = by_vector, by_loading[i], by_effect[i]
                _add_derivatives(*ends, values, slopes[0], slopes[1][i], *totals)
        derivatives = Predictor(
            by_vector,
            by_loading * (1 + block.directed) ** (1 + squared),
            None if predictor.intercepts is None else sums,
            None if effects is None else by_effect,
        )
        return Terms(losses, derivatives)


@compiled
def _products(
    rows: np.ndarray, cols: np.ndarray, h: np.ndarray, loadings: np.ndarray
) -> np.ndarray:
    values = np.empty(len(rows), np.float32)
    for e in range(len(rows)):
        left, right, total = h[rows[e]], h[cols[e]], np.float32(0)
        for k in range(len(loadings)):
            total += loadings[k] * left[k] * right[k]
        values[e] = total
    return values


@compiled
def _add_derivatives(
    rows: np.ndarray,
    cols: np.ndarray,
    values: np.ndarray,
    h: np.ndarray,
    loadings: np.ndarray,
    by_vector: np.ndarray,
    by_loading: np.ndarray,
    by_effect: np.ndarray,
) -> None:
    for e in range(len(rows)):
        s, t, value = rows[e], cols[e], values[e]
        for k in range(len(loadings)):
            left, right = value * h[s, k], value * h[t, k]
            by_loading[k] += left * h[t, k]
            by_vector[s, k] += loadings[k] * right
            by_vector[t, k] += loadings[k] * left
        if len(by_effect):
            by_effect[s] += value
            by_effect[t] += value
