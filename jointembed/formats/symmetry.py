"""From graphs as written to blocks, undirected or directed, by the same rules for every source."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.space import DirectedSpace, SymmetricSpace

Rule = Literal["mean", "max", "sum"]

MIRRORED = "Mirrored from one triangle or direction"
AVERAGED = "Rounding asymmetry averaged"
DIRECTED = "Directed, and symmetrized"
ONE_SIDED = "One-way edges, all on one side of the diagonal"
REPEATED = "Repeated edges merged"
INFINITE_DIAGONAL = "Infinite diagonal set to 0"

# Two directions differ only by rounding within these shares of their own weight, and of the
# graph's largest weight.
_OWN_SHARE, _LARGEST_SHARE = 1e-4, 1e-5
_MOST_SLACK = 0.5  # small counts that differ are never rounding, however large the others
_MOST_TIPPED = 0.1
_CACHED_ENTRIES = 2**17
_FEWEST_ONE_SIDED = 10  # fewer edges of a list may all point one way by chance


class AsymmetryError(InputError):
    """Only a stated rule can make the graph undirected. The caller adds how to state one."""


class RepeatError(InputError):
    """Only a stated rule can merge an edge's weights. The caller adds how to state one."""


@dataclass(kw_only=True)
class Part:
    """Consecutive graphs of one file, as written there: not yet checked or symmetric."""

    names: Sequence[str] | None = None  # of the vertices, unless they are known only by position
    ids: Sequence[Any] | None = None  # of the graphs, where the file gives them
    unread_ids: str | None = None  # where it gives them in a form that is not read
    first: int | None = None  # the position of the first graph, in a file of several
    notes: list[str] = field(default_factory=list)  # choices made in reading, for the account
    cautions: list[str] = field(default_factory=list)  # those that the user should see at once
    covariates: dict[str, np.ndarray] = field(default_factory=dict)  # each by graph
    attributes: dict[str, list[str]] = field(default_factory=dict)  # each by vertex, as text
    label: str | None = None  # the attribute that may name the vertices better than `names`

    def where(self, graph: int) -> str:
        """The start of a message about one graph."""
        if self.ids is not None:
            return f"In graph {self.ids[graph]}, the"
        return "The" if self.first is None else f"In graph {self.first + graph}, the"

    def edge(self, source: int, target: int) -> str:
        ends = (source, target) if self.names is None else (self.names[source], self.names[target])
        return "from {} to {}".format(*ends)


@dataclass
class Matrices(Part):
    values: np.ndarray  # (graph, row, col)


@dataclass
class Edges(Part):
    rows: np.ndarray
    cols: np.ndarray
    weights: np.ndarray
    n_vertices: int
    # A "list" names only vertices that have edges, and may give each edge in either direction.
    kind: Literal["list", "matrix", "undirected", "directed"]
    owners: np.ndarray | None = None  # each edge's graph, when there are several
    n_graphs: int = 1
    lines: np.ndarray | None = None  # each edge's line in the file


def as_block(
    part: Matrices | Edges, directed: bool, rule: Rule | None = None, repeats: Rule | None = None
) -> tuple[Block, Counter[str]]:
    """A new block, and the number of graphs that each adjustment was made to.

    The `rule` combines an edge's two directions, and its `repeats` unless those have their own.
    """
    done: Counter[str] = Counter()
    with np.errstate(invalid="ignore", over="ignore"):
        if directed:
            return _as_written(part, repeats, done), +done
        if isinstance(part, Matrices):
            return _pack(part, rule, done), +done
        return _merge(part, rule, repeats or rule, done), +done


def strict_block(part: Matrices | Edges, directed: bool) -> Block:
    """A new block from a caller's own objects, for which there is no rule to state."""
    try:
        return as_block(part, directed)[0]
    except RepeatError as error:
        raise InputError(f"{error} Merge the parallel edges first.") from None
    except AsymmetryError as error:
        raise InputError(
            f"{error} To keep its directions, give je.as_graphs(graphs, directed=True), or use "
            "`jointembed import --directed`. Else make it undirected first, as with "
            "(A + A.T) / 2 or `jointembed import --symmetrize mean`, max or sum."
        ) from None


def is_uneven(done: Counter[str]) -> bool:
    """Whether the mean halved one-way edges in some graphs, while others were mirrored."""
    return bool(done[MIRRORED] and done[f"{DIRECTED} by mean"])


@dataclass
class _Directions:
    """Both directions of some graphs' pairs. The diagonal is zero in both."""

    forward: np.ndarray
    backward: np.ndarray
    largest: Callable[[np.ndarray], np.ndarray]  # from a value for each pair, one for each graph
    spread: Callable[[np.ndarray], np.ndarray]  # and back
    describe: Callable[[int], tuple[str, str]]  # a pair's graph and vertices, for a message

    def refuse_infinite(self) -> None:
        for weights in (self.forward, self.backward):
            if (infinite := np.isinf(weights)).any():
                raise _infinite(*self.describe(int(infinite.argmax())))

    def combined(self, mirrored: np.ndarray, rule: Rule | None, done: Counter[str]) -> np.ndarray:
        """One weight for each pair of the graphs that are not `mirrored`."""
        forward, backward = self.forward, self.backward
        if mirrored.all():
            return forward
        gap = np.abs(forward - backward)
        size = np.fmax(np.fmax(np.abs(forward), np.abs(backward)), 0)
        slack = np.minimum(_LARGEST_SHARE * self.largest(size), _MOST_SLACK)
        unequal = gap > _OWN_SHARE * size + self.spread(slack)
        unequal &= self.spread(~mirrored)
        if rule is None and unequal.any():
            unequal &= ~self._last_digit(unequal, gap, size)
        directed = self.largest(unequal)
        if rule is None and directed.any():
            at = int(unequal.argmax())
            where, edge = self.describe(at)
            raise AsymmetryError(
                f"{where} weight {edge} is {forward.flat[at]:g} but the weight back is "
                f"{backward.flat[at]:g}, so the graph is directed."
            )
        if rule is None:
            done[AVERAGED] += int((self.largest(gap > 0) & ~mirrored).sum())
        else:
            done[f"{DIRECTED} by {rule}"] += int(directed.sum())
        if rule == "max":
            return np.maximum(forward, backward)
        return forward + backward if rule == "sum" else forward / 2 + backward / 2

    def _last_digit(self, unequal: np.ndarray, gap: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Marks of the pairs that differ by one unit of the last digit that was printed.

        Printing tips few pairs over, so if many differ, none counts.
        """
        marks = np.zeros_like(unequal)
        if unequal.sum() > max(1, _MOST_TIPPED * np.count_nonzero(size)):
            return marks
        leading = np.floor(np.log10(np.where(size > 0, size, 1), dtype=float))
        decimals = [np.float64(10.0**-count) for count in range(2, 6)]
        for unit in (*decimals, *(10 ** (leading - count) for count in (2, 3))):
            steps = np.nan_to_num(size / unit)
            if np.allclose(steps, steps.round(), rtol=2e-7, atol=1e-9) and steps.max() >= 30:
                marks |= (gap < 1.01 * unit) & (gap < 0.5)
        return marks


@lru_cache(maxsize=2)
def _entries(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each pair lies in a flattened matrix, above and below the diagonal."""
    above = np.flatnonzero(~np.tri(n, k=-1, dtype=bool))
    return above, above % n * n + above // n


def _pack(part: Matrices, rule: Rule | None, done: Counter[str]) -> DenseBlock:
    m, n, _ = part.values.shape
    above, below = _entries(n)
    packed = np.empty((m, n_pairs(n)), float_type(part.values.dtype))
    step = max(1, _CACHED_ENTRIES // n**2)
    scratch = np.empty_like(packed[:step])
    for start in range(0, m, step):
        flat = np.asarray(part.values[start : start + step], packed.dtype).reshape(-1, n * n)
        # First, since it reads in order, and so fills the cache faster than the gathers would.
        finite = np.isfinite(np.vdot(flat, flat))
        upper = flat.take(above, axis=1, out=packed[start : start + step], mode="wrap")
        lower = flat.take(below, axis=1, out=scratch[: len(flat)], mode="wrap")
        if rule == "sum" or not finite or (upper != lower).any():
            upper[:] = _reconcile(part, start, upper, lower, rule, done)
    return DenseBlock(packed, SymmetricSpace(n))


def float_type(dtype: np.dtype) -> np.dtype:
    """The type of the weights made from values of this type."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def _reconcile(
    part: Matrices,
    start: int,
    upper: np.ndarray,
    lower: np.ndarray,
    rule: Rule | None,
    done: Counter[str],
) -> np.ndarray:
    n = part.values.shape[1]
    diagonal = SymmetricSpace(n).loop_ids()
    loops = upper[:, diagonal]
    upper[:, diagonal] = lower[:, diagonal] = 0

    def describe(at: int) -> tuple[str, str]:
        graph, pair = divmod(at, n_pairs(n))
        rows, cols = SymmetricSpace(n).ends(np.array([pair]))
        return part.where(start + graph), part.edge(rows[0], cols[0])

    pairs = _Directions(upper, lower, lambda x: x.max(axis=1), lambda x: x[:, None], describe)
    pairs.refuse_infinite()
    in_upper, in_lower = ((np.abs(half) > 0).any(axis=1) for half in (upper, lower))
    only_upper, only_lower = in_upper & ~in_lower, in_lower & ~in_upper
    if (empty := ~in_upper & ~in_lower).any():
        only_upper |= empty & (np.isnan(lower).sum(axis=1) == n_pairs(n - 1))
        only_lower |= empty & (np.isnan(upper).sum(axis=1) == n_pairs(n - 1))
    weights = pairs.combined(only_upper | only_lower, rule, done)
    weights[only_upper], weights[only_lower] = upper[only_upper], lower[only_lower]
    weights[:, diagonal] = np.where(np.isinf(loops), 0, loops)
    done[MIRRORED] += int((in_upper != in_lower).sum())
    done[INFINITE_DIAGONAL] += int(np.isinf(loops).any(axis=1).sum())
    return weights


def _as_written(part: Matrices | Edges, repeats: Rule | None, done: Counter[str]) -> Block:
    """A directed block. Only a file that declares its edges undirected gives both directions."""
    block: Block
    if isinstance(part, Matrices):
        m, n, _ = part.values.shape
        values = np.array(part.values, float_type(part.values.dtype), order="C")
        block, fewest = DenseBlock(values.reshape(m, -1), DirectedSpace(n)), 2
    else:
        block = _directed_edges(part, repeats, done)
        fewest = {"list": _FEWEST_ONE_SIDED, "matrix": 2}.get(part.kind, 0)
    rows, cols = block.pairs.ends
    if (infinite := np.isinf(block.weights)).any():
        for graph in np.flatnonzero(block.sum_by_graph(between := infinite & (rows != cols))):
            at = between.argmax() % len(rows)
            raise _infinite(part.where(int(graph)), part.edge(rows[at], cols[at]))
        done[INFINITE_DIAGONAL] += int(np.count_nonzero(block.sum_by_graph(infinite)))
        block.weights[infinite] = 0
    if fewest:
        present = np.abs(block.weights) > 0
        above, below = (block.sum_by_graph(present & side) for side in (rows < cols, rows > cols))
        done[ONE_SIDED] += int(((above + below >= fewest) & (np.minimum(above, below) == 0)).sum())
    return block.only(block.weights != 0) if isinstance(block, SparseBlock) else block


def _directed_edges(part: Edges, repeats: Rule | None, done: Counter[str]) -> SparseBlock:
    n = part.n_vertices
    keys, weights = _distinct_edges(part, repeats, done)
    owners, numbers = np.divmod(keys // 2, max(n_pairs(n), 1))
    low, high = SymmetricSpace(n).ends(numbers)
    back = keys % 2 == 1
    if part.kind == "undirected":
        at = np.append(np.arange(len(keys)), np.flatnonzero(low != high))
        owners, low, high, weights = owners[at], low[at], high[at], weights[at]
        back = np.arange(len(at)) >= len(keys)
    rows, cols = (np.where(back, a, b).astype(np.int32) for a, b in ((high, low), (low, high)))
    order = np.lexsort((DirectedSpace(n).ids(rows, cols), owners))
    offsets = np.searchsorted(owners[order], np.arange(part.n_graphs + 1))
    return SparseBlock(offsets, rows[order], cols[order], weights[order], DirectedSpace(n))


def _infinite(where: str, edge: str) -> InputError:
    return InputError(
        f"{where} weight {edge} is infinite. Write a number, or NaN if it is unknown."
    )


def _merge(part: Edges, rule: Rule | None, repeats: Rule | None, done: Counter[str]) -> SparseBlock:
    n = part.n_vertices
    keys, weights = _distinct_edges(part, repeats, done)
    starts = _run_starts(keys // 2)
    both = np.zeros((2, starts.sum()), weights.dtype)
    both[keys % 2, np.cumsum(starts) - 1] = weights
    owners, numbers = np.divmod(keys[starts] // 2, max(n_pairs(n), 1))
    rows, cols = SymmetricSpace(n).ends(numbers)
    diagonal = rows == cols
    loops = both[0, diagonal]
    both[0, diagonal] = 0

    def largest(values: np.ndarray) -> np.ndarray:
        if part.n_graphs == 1:
            return values.max(keepdims=True, initial=0)
        result = np.zeros(part.n_graphs, values.dtype)
        np.maximum.at(result, owners, values)
        return result

    def describe(at: int) -> tuple[str, str]:
        return part.where(owners[at]), part.edge(rows[at], cols[at])

    pairs = _Directions(both[0], both[1], largest, lambda x: x[owners], describe)
    pairs.refuse_infinite()
    ahead, behind = np.abs(both) > 0
    mirrored = ~(largest(ahead) & largest(behind))
    if part.kind == "list":
        mirrored = ~largest(ahead & behind)
    elif part.kind == "directed":
        mirrored[:] = False
    if part.kind != "undirected":
        done[MIRRORED] += int((mirrored & largest(ahead | behind)).sum())
    single = np.where(ahead, both[0], np.where(behind, both[1], both[0] + both[1]))
    weights = np.where(mirrored[owners], single, pairs.combined(mirrored, rule, done))
    weights[diagonal] = np.where(np.isinf(loops), 0, loops)
    done[INFINITE_DIAGONAL] += len(np.unique(owners[diagonal][np.isinf(loops)]))
    offsets = np.searchsorted(owners, np.arange(part.n_graphs + 1))
    block = SparseBlock(
        offsets, rows.astype(np.int32), cols.astype(np.int32), weights, SymmetricSpace(n)
    )
    return block.only(weights != 0)


def _distinct_edges(
    part: Edges, rule: Rule | None, done: Counter[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each directed edge once: sorted keys of its graph, pair and direction, and its weight."""
    size = n_pairs(part.n_vertices)
    low, high = np.minimum(part.rows, part.cols), np.maximum(part.rows, part.cols)
    keys = SymmetricSpace(part.n_vertices).ids(low, high)
    if part.owners is not None:
        keys += part.owners.astype(np.int64) * size
    keys = 2 * keys + ((part.rows > part.cols) & (part.kind != "undirected"))
    order = np.argsort(keys, kind="stable")
    keys, weights = keys[order], part.weights[order].astype(float_type(part.weights.dtype))
    new = _run_starts(keys)
    if new.all():
        return keys, weights
    done[REPEATED] += len(np.unique(keys[~new] // (2 * size)))
    starts = np.flatnonzero(new)
    if rule is None:
        same = np.isclose(weights[1:], weights[:-1], rtol=1e-9, atol=0, equal_nan=True)
        if (conflicts := ~new[1:] & ~same).any():
            at = int(conflicts.argmax())
            raise _conflict(part, order[at], order[at + 1])
        return keys[starts], weights[starts]
    merged = (np.maximum if rule == "max" else np.add).reduceat(weights, starts)
    if rule == "mean":
        merged /= np.diff(starts, append=len(keys))
    return keys[starts], merged


def _conflict(part: Edges, one: int, other: int) -> RepeatError:
    where = part.where(0 if part.owners is None else part.owners[one])
    lines = "" if part.lines is None else f" (line {part.lines[one]} and line {part.lines[other]})"
    return RepeatError(
        f"{where} edge {part.edge(part.rows[one], part.cols[one])} is repeated with conflicting "
        f"weights, {part.weights[one]:g} and {part.weights[other]:g}{lines}."
    )


def _run_starts(keys: np.ndarray) -> np.ndarray:
    return np.diff(keys, prepend=-1) != 0
