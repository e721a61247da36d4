"""One weight for a pair that a file gives several times, or in both directions.

Weights that agree are merged unasked. Others need a `Rule` from the user.
"""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.formats.parts import Edges, Part, float_type
from jointembed.graphs.space import SymmetricSpace

Rule = Literal["mean", "max", "sum"]

# To how many graphs each of the changes below was made. The import's account lists them.
Adjustments = Counter[str]
MIRRORED = "Mirrored from one triangle or direction"
AVERAGED = "Rounding asymmetry averaged"
SYMMETRIZED = "Directed, and symmetrized"
ONE_SIDED = "One-way edges, all on one side of the diagonal"
REPEATED = "Repeated edges merged"
INFINITE_DIAGONAL = "Infinite diagonal set to 0"

# Two directions differ only by rounding if they are within the sum of two tolerances: a share of
# their own weight, and a share of the graph's largest. Larger shares refuse fewer files, and
# average away more real directions.
_SHARE_OF_OWN_WEIGHT = 1e-4
_SHARE_OF_LARGEST_WEIGHT = 1e-5
_MOST_ROUNDING = 0.5  # small counts that differ are never rounding, however large the others
# Printing equal weights makes their last digits differ in at most this share of the pairs.
_MOST_MISPRINTED = 0.1
# With fewer steps than this up to the largest weight, one step is a real difference.
_FEWEST_PRINTED_STEPS = 30


class AsymmetryError(InputError):
    """Only a stated rule can make the graph undirected. The caller adds how to state one."""


class RepeatError(InputError):
    """Only a stated rule can merge an edge's weights. The caller adds how to state one."""


class PairInGraph(NamedTuple):
    graph: int
    row: int
    col: int


def weight_in_words(part: Part, pair: PairInGraph) -> str:
    """Such as "In graph 3, the weight from a to b"."""
    return f"{part.message_start(pair.graph)} weight {part.edge_in_words(pair.row, pair.col)}"


def infinite_weight_error(part: Part, pair: PairInGraph) -> InputError:
    return InputError(
        f"{weight_in_words(part, pair)} is infinite. Write a number, or NaN if it is unknown."
    )


class DistinctEdges(NamedTuple):
    """Each edge once for each of its directions, sorted by graph, pair and direction."""

    keys: np.ndarray  # graph × the number of pairs + the pair's id, in a `SymmetricSpace`
    is_backward: np.ndarray  # whether it runs from the pair's higher vertex to its lower
    weights: np.ndarray


def merge_repeats(part: Edges, rule: Rule | None, adjustments: Adjustments) -> DistinctEdges:
    """Merge the edges that are listed more than once in the same direction."""
    space = SymmetricSpace(part.n_vertices)
    keys = space.ids(*space.ends_between(part.rows, part.cols))
    if part.owners is not None:
        keys += part.owners.astype(np.int64) * space.n_pairs()
    # The direction is the lowest bit, so that one sort orders by all three.
    keys *= 2
    if part.kind != "undirected":
        keys += part.rows > part.cols
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    weights = part.weights[order].astype(float_type(part.weights.dtype))

    is_first = first_of_each(keys)
    if not is_first.all():
        adjustments[REPEATED] += len(np.unique(keys[~is_first] // (2 * space.n_pairs())))
        starts = np.flatnonzero(is_first)
        if rule is None:
            _refuse_conflicts(part, order, weights, is_first)
            weights = weights[starts]
        elif rule == "max":
            weights = np.maximum.reduceat(weights, starts)
        else:
            weights = np.add.reduceat(weights, starts)
        if rule == "mean":
            weights /= np.diff(starts, append=len(keys))
        keys = keys[starts]
    return DistinctEdges(keys // 2, keys % 2 == 1, weights)


def first_of_each(keys: np.ndarray) -> np.ndarray:
    """A mask of the sorted `keys` that differ from the one before."""
    return np.diff(keys, prepend=-1) != 0


def _refuse_conflicts(
    part: Edges, order: np.ndarray, weights: np.ndarray, is_first: np.ndarray
) -> None:
    """`weights` are those of the part in this `order`, which puts repeats side by side."""
    same = np.isclose(weights[1:], weights[:-1], rtol=1e-9, atol=0, equal_nan=True)
    conflicts = ~is_first[1:] & ~same
    if not conflicts.any():
        return
    first = int(conflicts.argmax())
    one, other = order[first], order[first + 1]
    start = part.message_start(0 if part.owners is None else part.owners[one])
    lines = "" if part.lines is None else f" (line {part.lines[one]} and line {part.lines[other]})"
    raise RepeatError(
        f"{start} edge {part.edge_in_words(part.rows[one], part.cols[one])} is repeated with "
        f"conflicting weights, {part.weights[one]:g} and {part.weights[other]:g}{lines}."
    )


@dataclass
class BothDirections(ABC):
    """The weights of some graphs' pairs, there and back. Self-loops are 0 in both.

    A subclass knows which graph each pair belongs to.
    """

    part: Part
    forward: np.ndarray  # from the lower vertex to the higher
    backward: np.ndarray

    @abstractmethod
    def largest_by_graph(self, values: np.ndarray) -> np.ndarray:
        """(graph,) from a value for each pair. Of a mask, it is whether any is true."""

    @abstractmethod
    def by_pair(self, values: np.ndarray) -> np.ndarray:
        """For each pair, its graph's entry of `values` (graph,)."""

    @abstractmethod
    def pair_at(self, flat_index: int) -> PairInGraph: ...

    def refuse_infinite(self) -> None:
        for weights in (self.forward, self.backward):
            infinite = np.isinf(weights)
            if infinite.any():
                raise infinite_weight_error(self.part, self.pair_at(int(infinite.argmax())))

    def merged(
        self, mirrored: np.ndarray, rule: Rule | None, adjustments: Adjustments
    ) -> np.ndarray:
        """One weight for each pair.

        `mirrored` (graph,) is a mask of the graphs that give each edge in one direction only.
        Their weights here mean nothing: the caller takes them from that direction.
        """
        forward, backward = self.forward, self.backward
        if mirrored.all():
            return forward
        gap = np.abs(forward - backward)
        size = np.fmax(np.fmax(np.abs(forward), np.abs(backward)), 0)  # 0 where both are NaN
        tolerance = _SHARE_OF_LARGEST_WEIGHT * self.largest_by_graph(size)
        tolerance = np.minimum(tolerance, _MOST_ROUNDING)
        unequal = gap > _SHARE_OF_OWN_WEIGHT * size + self.by_pair(tolerance)
        unequal &= self.by_pair(~mirrored)

        if rule is None:
            if unequal.any():
                self._refuse_directed(unequal & ~_differ_in_last_digit(unequal, gap, size))
            adjustments[AVERAGED] += int((self.largest_by_graph(gap > 0) & ~mirrored).sum())
        else:
            adjustments[f"{SYMMETRIZED} by {rule}"] += int(self.largest_by_graph(unequal).sum())

        if rule == "max":
            return np.maximum(forward, backward)
        if rule == "sum":
            return forward + backward
        return forward / 2 + backward / 2  # halved first, or the sum might overflow

    def _refuse_directed(self, unequal: np.ndarray) -> None:
        if not unequal.any():
            return
        first = int(unequal.argmax())
        raise AsymmetryError(
            f"{weight_in_words(self.part, self.pair_at(first))} is {self.forward.flat[first]:g} "
            f"but the weight back is {self.backward.flat[first]:g}, so the graph is directed."
        )


@dataclass
class DenseDirections(BothDirections):
    """The weights are (graph, pair), for every pair of the `space`."""

    space: SymmetricSpace
    first_graph: int  # its position in the part

    def largest_by_graph(self, values: np.ndarray) -> np.ndarray:
        return values.max(axis=1)

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        return values[:, None]

    def pair_at(self, flat_index: int) -> PairInGraph:
        graph, pair = divmod(flat_index, self.space.n_pairs())
        rows, cols = self.space.ends(np.array([pair]))
        return PairInGraph(self.first_graph + graph, rows[0], cols[0])


@dataclass
class SparseDirections(BothDirections):
    """The weights are (pair,), for the pairs that are listed in each graph."""

    n_graphs: int
    owners: np.ndarray  # each pair's graph
    rows: np.ndarray
    cols: np.ndarray

    def largest_by_graph(self, values: np.ndarray) -> np.ndarray:
        if self.n_graphs == 1:  # much quicker than `maximum.at`
            return values.max(keepdims=True, initial=0)
        largest = np.zeros(self.n_graphs, values.dtype)
        np.maximum.at(largest, self.owners, values)
        return largest

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        return values[self.owners]

    def pair_at(self, flat_index: int) -> PairInGraph:
        return PairInGraph(self.owners[flat_index], self.rows[flat_index], self.cols[flat_index])


def _differ_in_last_digit(unequal: np.ndarray, gap: np.ndarray, size: np.ndarray) -> np.ndarray:
    """A mask of the pairs whose `gap` is one unit of the last digit that was printed.

    Weights were printed to a unit if every `size` is a whole multiple of it. The units tried are
    those of 2 to 5 decimals, and of 3 or 4 significant digits.
    """
    mask = np.zeros_like(unequal)
    if unequal.sum() > max(1, _MOST_MISPRINTED * np.count_nonzero(size)):
        return mask
    exponents = np.floor(np.log10(np.where(size > 0, size, 1), dtype=float))
    units = [np.float64(10.0**-decimals) for decimals in range(2, 6)]
    units += [10 ** (exponents - (digits - 1)) for digits in (3, 4)]
    for unit in units:
        steps = np.nan_to_num(size / unit)
        are_whole = np.allclose(steps, steps.round(), rtol=2e-7, atol=1e-9)  # as float32 allows
        if are_whole and steps.max() >= _FEWEST_PRINTED_STEPS:
            mask |= (gap < 1.01 * unit) & (gap < _MOST_ROUNDING)
    return mask
