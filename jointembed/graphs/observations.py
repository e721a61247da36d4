"""Blocks as a likelihood sees them: a weight y and a predictor η for each of some pairs.

Graphs give all their pairs or, so that a pass costs only the edges, their edges and if need be a
sample of their non-edges.
"""

import zlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock
from jointembed.graphs.gpu import explaining_out_of_memory, torch_device
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import LARGEST_WEIGHT, Vectors, multiply_each
from jointembed.reduction import ByGraph, combine

# Sparse graphs on more vertices than this are never written out in full.
MOST_DENSE_VERTICES = 1000
_SAMPLED_DENSITY = 0.005
_FEWEST_DRAWS_PER_EDGE, _MOST_DRAWS_PER_EDGE, _USUAL_DRAWS = 5, 60, 2**16
_BATCH_ENTRIES = 2**22
_CACHED_ENTRIES = 2**16

# From NumPy or torch, η, y and how many pairs each stands for: each one's loss, and a derivative.
Family = Callable[[Any, Any, Any, Any], tuple[Any, Any]]
# Marks of those pairs that a graph lacks, where they are too many to be stored as NaN.
Lacks = Callable[[Pairs], np.ndarray]


class Predictor(NamedTuple):
    """η_ist = Σ_k λ_ik h_k[s] g_k[t] + b_i + a_is + a_it + M_st, or a derivative by its parts."""

    vectors: np.ndarray  # (vertex, k), stacked if directed
    loadings: ByGraph
    intercepts: ByGraph | None = None  # b
    vertex_effects: ByGraph | None = None  # a (graph, vertex), stacked if directed
    pair_intercepts: np.ndarray | None = None  # M, in the order of `Pairs.all`

    def rows(self, graphs: Any) -> "Predictor":
        """That of some of the graphs."""
        b, a = (None if x is None else x[graphs] for x in (self.intercepts, self.vertex_effects))
        return Predictor(self.vectors, self.loadings[graphs], b, a, self.pair_intercepts)

    def at(self, graphs: np.ndarray, pairs: Pairs) -> np.ndarray:
        """(pair,): η, where `graphs` gives the position of each pair's graph."""
        values = np.zeros(len(pairs))
        for vector, loading in zip(self.vectors.T, self.loadings.T, strict=True):
            values += pairs.outer(vector[:, None])[:, 0] * loading[graphs]
        if self.intercepts is not None:
            values += self.intercepts[graphs]
        if self.vertex_effects is not None:
            values += sum(self.vertex_effects[graphs, ends] for ends in pairs.stacked_ends)
        return values if self.pair_intercepts is None else values + self.pair_intercepts[pairs.ids]


class Terms(NamedTuple):
    losses: ByGraph
    derivatives: Predictor


class Totals(NamedTuple):
    weight: ByGraph
    edges: ByGraph
    known: ByGraph  # how many pairs are not missing
    missing: ByGraph
    entropy: ByGraph  # Σ y log y, which a deviance starts from
    strengths: np.ndarray  # (vertex,): the weight at each, stacked if directed


class Observations(Protocol):
    @property
    def totals(self) -> Totals: ...

    @property
    def has_non_edges(self) -> bool:
        """If not, the likelihood adds all pairs as non-edges, and a missing one counts -1."""

    @property
    def nbytes(self) -> int: ...

    def terms(self, family: Family, predictor: Predictor, squared: bool = False) -> Terms:
        """The family's derivatives, summed by the chain rule; or times the slopes `squared`."""


@dataclass(frozen=True)
class Observer:
    """Call it on a stored block, which it may change, to get `Observations`."""

    binary: bool
    torch_device: str | None = None
    sampled: bool = False  # whether binary graphs' non-edges are; counts' have a closed form

    def __call__(self, block: Block, lacks: Sequence[Lacks] = ()) -> Observations:
        """`lacks` has a function for each graph, or is empty."""
        block, missing = self._observed(block)
        totals = _totals(block, missing)
        if not self.sampled and (self.binary or isinstance(block, DenseBlock)):
            gaps = None if missing is None else block.indicator(missing)
            return PairTable(block, gaps, totals, self.torch_device)
        from jointembed.graphs.listed_pairs import ListedPairs  # Numba is slow to import

        unknown = np.zeros(block.weights.shape, bool) if missing is None else missing
        if not self.sampled:
            return ListedPairs(block.to_sparse(), -unknown.astype(np.float32), totals, False)
        block.weights[unknown] = np.nan
        graphs = enumerate(block.single_graphs())
        parts = [_sampled(graph, *lacks[k : k + 1]) for k, graph in graphs]
        rows, cols, weights, counts = map(np.concatenate, zip(*parts, strict=True))
        offsets = np.cumsum([0, *(len(part[0]) for part in parts)])
        listed = SparseBlock(offsets, rows, cols, weights, block.space)
        return ListedPairs(listed, counts, totals, has_non_edges=True)

    def totals(self, block: Block) -> Totals:
        """A pass over stored blocks."""
        return _totals(*self._observed(block))

    def suited(self, totals: Totals, passes: Passes) -> "Observer":
        """With non-edges sampled if the graphs are large and sparse, or nearly empty."""
        large = passes.sparse and passes.n_vertices > MOST_DENSE_VERTICES
        thin = totals.edges.sum() < _SAMPLED_DENSITY * totals.known.sum()
        return replace(self, sampled=self.binary and bool(large or thin))

    def nbytes(self, totals: Totals, passes: Passes) -> int:
        """About how much memory all the observations take."""
        if not self.sampled:
            return passes.nbytes * 5 // 4
        return 16 * int(np.sum(totals.edges + _n_draws(totals.edges, passes.n_vertices)))

    def _observed(self, block: Block) -> tuple[Block, np.ndarray | None]:
        block, missing = Preparation().observed(block)
        self._check(block.weights)
        return block.astype(np.float32), missing

    def _check(self, weights: np.ndarray) -> None:
        if self.binary and (other := (weights != 0) & (weights != 1)).any():
            raise InputError(
                f"--loss bernoulli needs weights of 0 and 1, and there is {weights[other][0]:g}. "
                "Add --weights binary, or use --loss poisson for counts."
            )
        if (other := (weights < 0) | (weights > LARGEST_WEIGHT)).any():
            raise InputError(
                f"--loss poisson needs weights from 0 to {LARGEST_WEIGHT:g}, and there is "
                f"{weights[other][0]:g}. Use --loss squared for signed graphs."
            )


def _n_draws(edges: Any, n: int) -> Any:
    """A graph with few edges can afford more for each."""
    return np.clip(_USUAL_DRAWS, _FEWEST_DRAWS_PER_EDGE * edges, _MOST_DRAWS_PER_EDGE * edges) + n


def _sampled(graph: Block, lacks: Lacks | None = None) -> tuple[np.ndarray, ...]:
    """The rows, columns, weights and counts of a graph's edges and of some non-edges.

    Half of the ends are drawn by degree, since the likely non-edges lie among hubs. Each draw
    counts for one over its expected number, so the loss is an unbiased estimate of the whole.
    """
    n, edges = graph.n_vertices, graph.indicator(graph.weights == 1).to_sparse()
    # Seeded by the edges, so that neither chunks nor a graph's position change its sample.
    rng = np.random.default_rng(zlib.crc32(edges.pairs.ids.tobytes()))
    both = np.concatenate([edges.rows, edges.cols])
    ends = (edges.rows, edges.cols) if graph.directed else (both, both)
    chances = [(np.bincount(e, minlength=n) + max(len(e), 1) / n) for e in ends]
    out, into = (each / each.sum() for each in chances)
    count = int(_n_draws(len(edges.weights), n))
    draws = (np.repeat(np.arange(n), rng.multinomial(count, p)) for p in (out, into))
    drawn = Pairs.between(next(draws), rng.permutation(next(draws)), graph.space)
    drawn.ids.sort()
    absent = (graph.at(drawn) == 0) & np.not_equal(*drawn.ends)
    rows, cols = drawn[absent if lacks is None else absent & ~lacks(drawn)].ends
    counts = 1 / (count * out[rows] * into[cols] * (1 if graph.directed else 2))
    return (
        np.concatenate([edges.rows, rows], dtype=np.int32),
        np.concatenate([edges.cols, cols], dtype=np.int32),
        np.concatenate([edges.weights, np.zeros(len(rows))], dtype=np.float32),
        np.concatenate([edges.weights, counts], dtype=np.float32),
    )


@dataclass(frozen=True, eq=False)
class PairTable:
    """Matrix products with a table of graphs by pairs, by NumPy or on a torch device."""

    block: Block  # with 0 at missing pairs
    missing: Block | None
    totals: Totals
    device: str | None
    has_non_edges: bool = True

    @property
    def nbytes(self) -> int:
        return self.block.nbytes + (0 if self.missing is None else self.missing.nbytes)

    def terms(self, family: Family, predictor: Predictor, squared: bool = False) -> Terms:
        m, directed = len(self.block), self.block.directed
        pairs = Pairs.all(self.block.space)
        size = max(1, _BATCH_ENTRIES // len(pairs))
        with explaining_out_of_memory() if self.device else nullcontext():
            outer = self._put(pairs.outer(predictor.vectors.astype(np.float32)))
            batches = (np.arange(start, min(start + size, m)) for start in range(0, m, size))
            losses, found = combine(
                self._batch(family, predictor.rows(at), at, pairs, outer, squared) for at in batches
            )
        vectors = Vectors(predictor.vectors ** (1 + squared))
        products = multiply_each(found.vectors, vectors, pairs.space) * (1 + directed) ** (
            1 + squared
        )
        return Terms(losses, found._replace(vectors=products))

    def _batch(
        self,
        family: Family,
        own: Predictor,
        at: np.ndarray,
        pairs: Pairs,
        outer: Any,
        squared: bool,
    ) -> Terms:
        """In place of the vectors' derivatives, it has the mixes (k, pair) that give them."""
        xp, (weights, known) = self._library(), self._tables(at)
        _, loadings, intercepts, effects, shared = (self._put(each) for each in own)
        table, losses, effect_sums = loadings @ outer.T, [], []
        ends = [] if effects is None else [self._put(each) for each in pairs.stacked_ends]
        step = len(at) if self.device else max(1, _CACHED_ENTRIES // len(pairs))
        for rows in (slice(start, start + step) for start in range(0, len(at), step)):
            eta = table[rows]
            if intercepts is not None:
                eta += intercepts[rows, None]
            if shared is not None:
                eta += shared
            for each in ends:
                eta += _take(effects[rows], each)
            loss, table[rows] = family(xp, eta, weights[rows], known[rows])
            losses.append(loss.sum(axis=1, dtype=xp.float64))
            effect_sums += [self._by_vertex(xp, table[rows])] if ends else []
        derivatives = (
            (loadings * loadings if squared else loadings).T @ table,
            table @ (outer * outer if squared else outer),
            None if intercepts is None else table.sum(axis=1),
            xp.vstack(effect_sums) if ends else None,
            None if shared is None else table.sum(axis=0),
        )
        return Terms(_get(xp.hstack(losses)), Predictor(*map(_get, derivatives)))

    def _tables(self, at: np.ndarray) -> tuple[Any, Any]:
        """(graph, pair): the weights, and marks of the pairs that are in the loss."""

        def table(block: Block) -> np.ndarray:
            return (block if len(at) == len(block) else block.take(at)).to_dense().weights

        weights = table(self.block)
        known = np.ones(weights.shape, bool) if self.missing is None else ~table(self.missing)
        known[:, self.block.space.loop_ids()] = False
        # torch does not subtract from booleans.
        return self._put(weights), self._put(known.view(np.uint8))

    def _by_vertex(self, xp: Any, table: Any) -> Any:
        n = self.block.n_vertices
        if self.block.directed:
            return xp.hstack([table.reshape(-1, n, n).sum(axis=axis) for axis in (2, 1)])
        return (
            _take(table, self._put(self.block.space.entry_ids().ravel()))
            .reshape(-1, n, n)
            .sum(axis=2)
        )

    def _library(self) -> Any:
        if self.device is None:
            return np
        import torch

        return torch

    def _put(self, array: np.ndarray | None) -> Any:
        if array is None:
            return None
        array = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        if self.device is None:
            return array
        device = torch_device(self.device)
        return self._library().from_numpy(array).to(device)


def _get(array: Any) -> Any:
    return array if array is None or isinstance(array, np.ndarray) else array.cpu().numpy()


def _take(table: Any, columns: Any) -> Any:
    return (
        table.take(columns, 1, mode="wrap") if isinstance(table, np.ndarray) else table[:, columns]
    )


def _totals(block: Block, missing: np.ndarray | None) -> Totals:
    n, weights = block.n_vertices, block.weights.astype(float)
    total = block.graph_sum().to_sparse()
    size = n * (1 + block.directed)
    strengths = np.sum([np.bincount(e, total.weights, size) for e in total.pairs.stacked_ends], 0)
    gaps = np.zeros(len(block), int) if missing is None else block.sum_by_graph(missing)
    known = n_pairs(n, block.directed, loops=False) - gaps
    entropy = block.sum_by_graph(weights * np.log(weights + (weights == 0)))
    edges = block.sum_by_graph(weights > 0)
    return Totals(block.sum_by_graph(weights), edges, known, gaps, entropy, strengths)
