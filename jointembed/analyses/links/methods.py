"""A method's prediction, and the methods that factorise a graph or learn from all of them.

`svd` and `nmf` see one graph. `mean`, `joint` and `bernoulli` see every graph, each with its own
held-out pairs hidden. `truth` gives the probabilities that a simulation drew its edges from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import signature
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.linalg import eigh
from scipy.sparse import issparse
from scipy.sparse.linalg import eigsh, svds
from scipy.special import expit

from jointembed.analyses.links.ranking import highest
from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.split import Split
from jointembed.analyses.links.training import Training
from jointembed.errors import InputError
from jointembed.features.embedding import EmbeddingMap, solver_options
from jointembed.features.settings import EmbedSettings
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block, GraphSum, concatenate
from jointembed.graphs.observations import Observations, Observer
from jointembed.graphs.pairs import Pairs, n_pairs, sides
from jointembed.graphs.passes import Arrays
from jointembed.graphs.space import square_space
from jointembed.models.bernoulli import BernoulliObjective
from jointembed.models.joint import JointModel
from jointembed.models.pattern import Pattern
from jointembed.solvers import likelihood

_FULL_DECOMPOSITION_VERTICES = 128  # up to here, finding every eigenvector is quicker
_NMF_SWEEPS = 60
_BERNOULLI_TOLERANCE = 2e-4  # scores settle long before components do


class Unpredictable(Exception):
    """A run cannot give a result. The message is recorded as its reason."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """The score of (u, v) is base(u, v) + left[u] · right[v], or the logistic function of that."""

    left: np.ndarray  # (vertex, k); for undirected graphs its product with `right` is symmetric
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
        scores = self.unlinked(pairs)
        return expit(scores) if self.logistic else scores

    def unlinked(self, pairs: Pairs) -> np.ndarray:
        """The scores before any logistic function."""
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
        return scores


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


def singular_triplets(
    training: Training, rank: int, tolerance: float = 1e-4
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, s and V of the truncated SVD. For undirected graphs U is V, and s keeps its signs."""
    if not training.directed:
        values, vectors = spectrum(training, rank, tolerance)
        return vectors, values, vectors
    matrix, n = training.matrix, training.n_vertices
    if n <= max(_FULL_DECOMPOSITION_VERTICES, 2 * rank):
        left, values, right = np.linalg.svd(matrix.toarray() if issparse(matrix) else matrix)
    else:
        left, values, right = svds(
            matrix, rank, tol=tolerance, rng=np.random.default_rng(training.seed)
        )
    order = np.argsort(-values, kind="stable")[:rank]
    return left[:, order], values[order], right[order].T


def svd(training: Training, rank: int) -> Prediction:
    """Negative eigenvalues stay negative, as graphs with more edges between groups need."""
    left, values, right = singular_triplets(training, rank)
    return Prediction(left * values, right, embedding=left * np.sqrt(np.abs(values)))


def nmf(training: Training, rank: int) -> Prediction:
    """Scores are WH, symmetrised unless directed. WWᵀ would be wrong: W and H differ in scale."""
    from sklearn.decomposition import non_negative_factorization

    factorize = partial(
        non_negative_factorization,
        training.matrix,
        n_components=rank,
        max_iter=_NMF_SWEEPS,
        tol=0,
        random_state=int(training.seed.generate_state(1)[0]),
    )
    w, h, _ = factorize(init="nndsvda")
    if not np.isfinite(w.sum() + h.sum()):  # that start divides by 0 beyond the graph's own rank
        w, h, _ = factorize(init="random")
    if training.directed:
        return Prediction(w, h.T, embedding=w)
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
        known = (
            len(hidden) * n_pairs(hidden.n_vertices, hidden.directed, loops=False)
            - unknown.weights.sum()
        )
        ranked = edges.pairs[highest(edges.weights, len(edges.weights))] if hidden.sparse else None
        density = edges.weights.sum() / max(known, 1)
        return cls(edges.astype("float32"), unknown.astype("float32"), len(hidden), density, ranked)

    @cached_property
    def degrees(self) -> np.ndarray:
        """(2, vertex): out- and in-degrees, summed over the graphs."""
        matrix = next(self.edges.matrices())
        return np.array([matrix.sum(axis=1), matrix.sum(axis=0)])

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
        fitted = EmbeddingMap(EmbedSettings(n_components=rank, center=True, seed=seed)).fit(hidden)
    except (InputError, np.linalg.LinAlgError) as error:
        return {"reason": np.array(str(error))}
    model, embedding = fitted.model, fitted.record.embedding
    assert isinstance(model, JointModel)
    found = {"components": model.components, "loadings": embedding.loadings}
    return found | ({"targets": model.target_components} if hidden.directed else {})


def joint(
    counts: PairCounts, fitted: Arrays, position: int, training: Training, top: int
) -> Prediction:
    """The fit's mean graph is that of the `counts`, which every rank shares."""
    pattern = Pattern(fitted["components"], fitted["loadings"][position], fitted.get("targets"))
    pairs = counts.suggestions(training, top)
    return Prediction(*pattern.factors, counts.mean, embedding=_positions(pattern), suggested=pairs)


def fit_bernoulli(
    graphs: Graphs, keys: np.ndarray, split: Split, settings: LinkSettings, rank: int
) -> Arrays:
    """The fields of a `Predictor` with vertex effects, or the reason there is none."""
    options = EmbedSettings(n_components=rank, tolerance=_BERNOULLI_TOLERANCE, seed=settings.seed)
    device = None if settings.device == "cpu" else settings.device
    observer, passes = Observer(True, device), split.hidden(graphs, keys).passes()
    try:
        totals = likelihood.totals(passes, observer)
        totals = totals._replace(known=totals.known * (1 - split.removed))
        observer = observer.suited(totals, passes)
        observed = graphs.transformed(partial(_observed, observer, split), keys).passes()
        observed = observed.over(None, nbytes=observer.nbytes(totals, passes))
        objective, parameters, *_ = likelihood.solve(
            observed, totals, observer, solver_options(options), True
        )
    except InputError as error:
        return {"reason": np.array(str(error))}
    assert isinstance(objective, BernoulliObjective)
    return {k: v for k, v in objective.predictor(parameters)._asdict().items() if v is not None}


def _observed(observer: Observer, split: Split, block: Block, keys: np.ndarray) -> Observations:
    trainings = split.trainings(block, keys)
    lacks = [training.lacks for training in trainings if training.lacks]
    return observer(concatenate([each.graph for each in trainings]), lacks)


def bernoulli(fitted: Arrays, position: int, directed: bool) -> Prediction:
    """The vertex effects join the factors, against columns of ones."""
    vectors, loadings = sides(fitted["vectors"], directed), fitted["loadings"][position]
    pattern = Pattern(vectors[0], loadings * len(vectors), vectors[-1])
    effects = sides(fitted["vertex_effects"][position][:, None], directed)
    (left, right), ones = pattern.factors, np.ones_like(effects[0])
    intercept, shared = fitted["intercepts"][position], fitted.get("pair_intercepts")
    return Prediction(
        np.hstack([left, effects[0], ones]),
        np.hstack([right, ones, effects[-1]]),
        intercept if shared is None else lambda pairs: intercept + shared[pairs.ids],
        logistic=True,
        embedding=_positions(pattern),
    )


def _positions(pattern: Pattern) -> np.ndarray:
    """(vertex, rank): of the sources, if it is directed."""
    return pattern.positions[:, : len(pattern.weights)]


def truth(planted: xr.Dataset, position: int, directed: bool) -> Prediction:
    """For the graph at this position of a block model or an MREG."""
    if "true_probabilities" in planted:
        group, table = planted["true_group"].values, planted["true_probabilities"].values
        return Prediction.from_base(lambda pairs: table[*group[np.array(pairs.ends)]], len(group))
    n, loadings = planted.sizes["vertex"], planted["true_loadings"].values[position]
    model = JointModel(
        vertices=unnamed(n, "vertex"),
        space=square_space(n, directed),
        components=planted["true_components"].values,
        target_components=planted["true_target_components"].values if directed else None,
    )
    counts = planted.attrs.get("edges") == "poisson"

    def chances(pairs: Pairs) -> np.ndarray:
        means = model.predict(loadings, pairs).clip(min=0)
        return -np.expm1(-means) if counts else means.clip(max=1)

    return Prediction.from_base(chances, n)
