"""Drawing graphs from their expected weights. Graph i depends only on the seed and on i."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock, concatenate
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import square_space

_PIECE = 2**18  # random numbers held at once


def draw_dense(
    chances: Callable[[slice], np.ndarray],
    pairs: Pairs,
    seed: int | list[int],
    start: int,
    stop: int,
) -> DenseBlock:
    """`chances` takes a slice of these graphs to (graph, pair) or (pair,), over all `pairs`."""
    # Each graph owns a stretch of one stream, so no loop over graphs is needed to seed them.
    rng = np.random.Generator(np.random.PCG64(seed).advance(start * len(pairs)))
    edges = np.empty((stop - start, len(pairs)), np.float32)
    step = max(1, _PIECE // len(pairs))
    for at in range(0, len(edges), step):
        piece = slice(at, at + step)
        np.less(rng.random(edges[piece].shape), chances(piece), out=edges[piece])
    return DenseBlock(edges, pairs.space)


def draw_counts(
    means: Callable[[slice], np.ndarray], pairs: Pairs, seed: list[int], start: int, stop: int
) -> DenseBlock:
    """As `draw_dense`, but Poisson counts. A negative mean counts as 0."""
    counts = np.empty((stop - start, len(pairs)), np.float32)
    # A count takes no fixed share of a stream, so each graph has its own.
    for at in range(len(counts)):
        rng = np.random.default_rng([*seed, start + at])
        counts[at] = rng.poisson(means(slice(at, at + 1)).clip(min=0))
    return DenseBlock(counts, pairs.space)


def draw_sparse(
    sizes: np.ndarray,
    probabilities: np.ndarray,
    seed: int,
    start: int,
    stop: int,
    directed: bool = False,
) -> Block:
    """A block model, in time that follows the edges and not the pairs.

    The vertices fall into runs of the given `sizes`, and `probabilities` is (run, run).
    """
    rows, cols = square_space(len(sizes), directed).all_ends()
    chances = probabilities[rows, cols]
    regions = [
        _Region.of(chance, rows[chances == chance], cols[chances == chance], sizes)
        for chance in np.unique(chances)
    ]
    graphs = []
    for index in range(start, stop):
        rng = np.random.default_rng([seed, index])
        sources, targets = np.hstack([region.draw(rng) for region in regions])
        kept = sources != targets if directed else sources < targets
        edges = sources[kept], targets[kept], np.ones(kept.sum(), np.float32)
        graphs.append(SparseBlock.from_edges(*edges, square_space(int(sizes.sum()), directed)))
    return concatenate(graphs)


@dataclass(frozen=True)
class _Region:
    """The rectangles of the matrix that share a probability, with their entries numbered."""

    chance: float
    tops: np.ndarray
    lefts: np.ndarray
    widths: np.ndarray
    bounds: np.ndarray  # rectangle i has the entries bounds[i]:bounds[i + 1]

    @classmethod
    def of(cls, chance: float, rows: np.ndarray, cols: np.ndarray, sizes: np.ndarray) -> "_Region":
        firsts = np.cumsum(sizes) - sizes
        bounds = np.concatenate([[0], np.cumsum(sizes[rows] * sizes[cols])])
        return cls(chance, firsts[rows], firsts[cols], sizes[cols], bounds)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(2, edge): the row and column of each entry that is drawn."""
        entries = _successes(rng, int(self.bounds[-1]), self.chance)
        rectangle = np.searchsorted(self.bounds, entries, side="right") - 1
        down, across = np.divmod(entries - self.bounds[rectangle], self.widths[rectangle])
        return np.stack([self.tops[rectangle] + down, self.lefts[rectangle] + across])


def _successes(rng: np.random.Generator, trials: int, chance: float) -> np.ndarray:
    """Which of the trials succeed, found by jumping from each success to the next."""
    found, last = [np.empty(0, np.int64)], -1
    while chance > 0 and last < trials:
        jumps = rng.geometric(chance, int((trials - last) * chance * 1.01) + 16)
        found.append(last + np.cumsum(jumps.clip(max=trials + 1)))
        last = found[-1][-1]
    successes = np.concatenate(found)
    return successes[successes < trials]
