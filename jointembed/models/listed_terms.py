"""A likelihood's terms on listed pairs, in compiled loops."""

import numpy as np

from jointembed.graphs.edge_products import compiled
from jointembed.graphs.observations import ListedObservations
from jointembed.models.predictor import Family, LikelihoodTerms, Predictor

# The pairs that are taken at once. More need fewer calls, but their vertices' rows must stay in
# the cache from the first loop to the second.
_PAIRS_IN_RUN = 2**15


def listed_terms(
    observed: ListedObservations, family: Family, predictor: Predictor, squared: bool
) -> LikelihoodTerms:
    """The terms of a block, a run of one graph's pairs at a time. It has no pair intercepts."""
    block, effects = observed.block, predictor.vertex_effects
    n_graphs, space = len(block), block.space
    vectors = np.ascontiguousarray(predictor.vectors, np.float32)
    # With two sides, the factor undoes the 1 / √2 with which each was stacked.
    loadings = np.ascontiguousarray(predictor.loadings * space.n_sides, np.float32)
    power = 2 if squared else 1
    vector_slopes, loading_slopes = vectors**power, loadings**power

    losses, by_intercept = np.zeros(n_graphs), np.zeros(n_graphs)
    by_vector, by_loading = np.zeros(vectors.shape), np.zeros(loadings.shape)
    by_effect = np.zeros((n_graphs, 0 if effects is None else len(vectors)))
    for graph in range(n_graphs):
        first, last = block.offsets[graph], block.offsets[graph + 1]
        for start in range(first, last, _PAIRS_IN_RUN):
            run = slice(start, min(start + _PAIRS_IN_RUN, last))
            rows, cols = block.rows[run], block.cols[run] + space.column_offset
            eta = _low_rank_part(rows, cols, vectors, loadings[graph])
            if predictor.intercepts is not None:
                eta += predictor.intercepts[graph]
            if effects is not None:
                eta += effects[graph, rows] + effects[graph, cols]
            pair_losses, by_eta = family(np, eta, block.weights[run], observed.counts[run])
            losses[graph] += pair_losses.sum(dtype=float)
            by_intercept[graph] += by_eta.sum(dtype=float)
            _add_derivatives(
                rows,
                cols,
                by_eta,
                vector_slopes,
                loading_slopes[graph],
                by_vector,
                by_loading[graph],
                by_effect[graph],
            )
    derivatives = Predictor(
        vectors=by_vector,
        loadings=by_loading * space.n_sides**power,
        intercepts=None if predictor.intercepts is None else by_intercept,
        vertex_effects=None if effects is None else by_effect,
    )
    return LikelihoodTerms(losses, derivatives)


@compiled
def _low_rank_part(
    rows: np.ndarray, cols: np.ndarray, h: np.ndarray, loadings: np.ndarray
) -> np.ndarray:
    """(pair,): Σ_k λ_k h_k[s] h_k[t] at each row s and column t."""
    values = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        left, right = h[rows[pair]], h[cols[pair]]
        total = np.float32(0)
        for k in range(len(loadings)):
            total += loadings[k] * left[k] * right[k]
        values[pair] = total
    return values


@compiled
def _add_derivatives(
    rows: np.ndarray,
    cols: np.ndarray,
    by_eta: np.ndarray,
    h: np.ndarray,
    loadings: np.ndarray,
    by_vector: np.ndarray,
    by_loading: np.ndarray,
    by_effect: np.ndarray,
) -> None:
    """The chain rule: add each pair's share to the last three arrays. `by_effect` may be empty."""
    for pair in range(len(rows)):
        s, t, value = rows[pair], cols[pair], by_eta[pair]
        for k in range(len(loadings)):
            left, right = value * h[s, k], value * h[t, k]
            by_loading[k] += left * h[t, k]
            by_vector[s, k] += loadings[k] * right
            by_vector[t, k] += loadings[k] * left
        if len(by_effect):
            by_effect[s] += value
            by_effect[t] += value
