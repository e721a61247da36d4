"""The methods of link prediction, but for `sgd`.

`svd` and `nmf` see one graph. `mean` and `joint` see every graph, each with its own held-out pairs
hidden. `truth` gives the probabilities that a simulation drew its edges from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.linalg import eigh
from scipy.sparse import issparse
from scipy.sparse.linalg import eigsh
from scipy.special import expit

from jointembed.analyses.embed.fitting import fit
from jointembed.analyses.embed.settings import EmbedSettings
from jointembed.analyses.links.split import Training
from jointembed.errors import InputError
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block, GraphSum
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.passes import Arrays
from jointembed.models.joint import JointModel
from jointembed.models.pattern import Pattern

_FULL_DECOMPOSITION_VERTICES = 128  # up to here, finding every eigenvector is quicker
_NMF_SWEEPS = 60


class Unpredictable(Exception):
    """A run cannot give a result. The message is recorded as its reason."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """The score of (u, v) is base(u, v) + left[u] · right[v], or the logistic function of that."""

    left: np.ndarray  # (vertex, k); its product with `right` is symmetric
    right: np.ndarray
    base: Callable[[Pairs], np.ndarray] | float = 0.0
    logistic: bool = False
    embedding: np.ndarray | None = None  # (vertex, rank)
    curve: np.ndarray | None = None  # the training loss
    suggested: Pairs | None = None  # pairs that `base` scores highly

    @classmethod
    def from_base(
        cls, base: Callable[[Pairs], np.ndarray], n: int, suggested: Pairs | None = None
    ) -> "Prediction":
        return cls(np.zeros((n, 0)), np.zeros((n, 0)), base, suggested=suggested)

    def at(self, pairs: Pairs) -> np.ndarray:
        rows, cols = pairs.ends
        if pairs.plentiful and self.left.size:
            scores = (self.left @ self.right.T)[rows, cols]
        else:
            scores = np.zeros(len(pairs))
            for left, right in zip(self.left.T, self.right.T, strict=True):
                scores += left[rows] * right[cols]
        scores += self.base(pairs) if callable(self.base) else self.base
        if not np.isfinite(scores).all():
            raise Unpredictable("some scores are not finite")
        return expit(scores) if self.logistic else scores


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """Where the `count` highest values are, from the top down; of equals, the first."""
    cutoff = np.partition(values, -count)[-count] if count < len(values) else -np.inf
    contenders = np.flatnonzero(values >= cutoff)
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]


def spectrum(
    training: Training, rank: int, tolerance: float = 1e-4
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of greatest size, and their vectors: the truncated SVD with its signs."""
    matrix, n = training.matrix, training.n_vertices
    if n <= max(_FULL_DECOMPOSITION_VERTICES, 2 * rank):
        values, vectors = eigh(matrix.toarray() if issparse(matrix) else matrix, driver="evd")
    else:
        rng = np.random.default_rng(training.seed)
        # Newer SciPy draws its restarts, which graphs with few edges need, from this.
        seeded = {"rng": rng} if "rng" in signature(eigsh).parameters else {}
        values, vectors = eigsh(matrix, rank, v0=rng.standard_normal(n), tol=tolerance, **seeded)
    order = np.argsort(-np.abs(values), kind="stable")[:rank]
    return values[order], vectors[:, order]


def svd(training: Training, rank: int) -> Prediction:
    """Negative eigenvalues stay negative, as graphs with more edges between groups need."""
    values, vectors = spectrum(training, rank)
    return Prediction(vectors * values, vectors, embedding=vectors * np.sqrt(np.abs(values)))


def nmf(training: Training, rank: int) -> Prediction:
    """Scores are the symmetrised WH. WWᵀ would be wrong: W and H differ, if only in scale."""
    from sklearn.decomposition import non_negative_factorization

    w, h, _ = non_negative_factorization(
        training.matrix,
        n_components=rank,
        init="nndsvda",
        max_iter=_NMF_SWEEPS,
        tol=0,
        random_state=int(training.seed.generate_state(1)[0]),
    )
    return Prediction(np.hstack([w, h.T]) / 2, np.hstack([h.T, w]), embedding=w)


class _Sums(NamedTuple):
    edges: GraphSum
    unknown: GraphSum


def _count(block: Block) -> _Sums:
    marks = block.weights == 1, np.isnan(block.weights)
    return _Sums(*(GraphSum.of(block.indicator(each)) for each in marks))


@dataclass(frozen=True, eq=False)
class PairCounts:
    """For each pair, how many graphs have an edge there, and how many do not say."""

    edges: Block
    unknown: Block
    n_graphs: int
    density: float
    commonest: Pairs | None  # where graphs are sparse, their edges from the commonest down

    @classmethod
    def of(cls, hidden: Graphs) -> "PairCounts":
        edges, unknown = (each.graph() for each in hidden.passes(keep=False)(_count))
        known = len(hidden) * n_pairs(hidden.n_vertices - 1) - unknown.weights.sum()
        ranked = edges.pairs[highest(edges.weights, len(edges.weights))] if hidden.sparse else None
        density = edges.weights.sum() / max(known, 1)
        return cls(edges.astype("float32"), unknown.astype("float32"), len(hidden), density, ranked)

    def mean(self, pairs: Pairs) -> np.ndarray:
        return self.edges.at(pairs) / np.maximum(self._known(pairs), 1)

    def mean_without(self, training: Training, pairs: Pairs) -> np.ndarray:
        """The mean of the other graphs, or the overall density where none has the pair."""
        own = training.graph.at(pairs)
        others = self._known(pairs) - ~np.isnan(own)
        share = (self.edges.at(pairs) - np.nan_to_num(own)) / np.maximum(others, 1)
        return np.where(others > 0, share, self.density)

    def suggestions(self, training: Training, top: int) -> Pairs | None:
        """Enough of the commonest edges that `top` of them are not this graph's own."""
        if self.commonest is None:
            return None
        own = len(training.graph.weights) / (1 - training.removed)
        return self.commonest[np.arange(min(int(2 * own) + 2 * top, len(self.commonest)))]

    def _known(self, pairs: Pairs) -> np.ndarray:
        return self.n_graphs - self.unknown.at(pairs).astype(float)


def mean(counts: PairCounts, training: Training, top: int) -> Prediction:
    others = partial(counts.mean_without, training)
    return Prediction.from_base(others, training.n_vertices, counts.suggestions(training, top))


def fit_jointly(hidden: Graphs, rank: int, seed: int) -> Arrays:
    """The centred Joint Embedding's components and loadings, or the reason there are none."""
    try:
        model, embedding, *_ = fit(hidden, EmbedSettings(n_components=rank, center=True, seed=seed))
    except (InputError, np.linalg.LinAlgError) as error:
        return {"reason": np.array(str(error))}
    assert isinstance(model, JointModel)
    return {"components": model.components, "loadings": embedding.loadings}


def joint(
    counts: PairCounts, fitted: Arrays, position: int, training: Training, top: int
) -> Prediction:
    """The fit's mean graph is that of the `counts`, which every rank shares."""
    if "reason" in fitted:
        raise Unpredictable(f"the joint fit failed: {fitted['reason']}")
    pattern = Pattern(fitted["components"], fitted["loadings"][position])
    pairs = counts.suggestions(training, top)
    return Prediction(*pattern.factors, counts.mean, embedding=pattern.positions, suggested=pairs)


def truth(planted: xr.Dataset, position: int) -> Prediction:
    """For the graph at this position of a block model or an MREG."""
    if "true_probabilities" in planted:
        group, table = planted["true_group"].values, planted["true_probabilities"].values
        return Prediction.from_base(lambda pairs: table[*group[np.array(pairs.ends)]], len(group))
    n, loadings = planted.sizes["vertex"], planted["true_loadings"].values[position]
    model = JointModel(vertices=unnamed(n, "vertex"), components=planted["true_components"].values)
    return Prediction.from_base(lambda pairs: model.predict(loadings, pairs).clip(0, 1), n)
