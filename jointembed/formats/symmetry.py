"""From graphs as written to blocks of each kind, by the same rules for every source.

An undirected graph that is written in one direction only, such as one triangle, is *mirrored*.
One that has both directions must agree with itself, unless the user gives a rule to merge them.
A directed or a bipartite graph is kept as it is written. An infinite self-loop, as Fisher's z of a
correlation of 1 is, becomes 0; any other infinite weight is refused.
"""

from functools import lru_cache

import numpy as np

from jointembed.errors import InputError
from jointembed.formats import merging
from jointembed.formats.merging import Adjustments, AsymmetryError, RepeatError, Rule
from jointembed.formats.parts import Edges, Matrices, float_type
from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock
from jointembed.graphs.space import BipartiteSpace, DirectedSpace, SymmetricSpace

HALVED = f"{merging.SYMMETRIZED} by mean"  # the adjustment that halves one-way edges

# More matrix entries at once take fewer calls, until they fall out of the processor's cache.
_ENTRIES_AT_ONCE = 2**17
# So many edges, all on one side of the diagonal, suggest an undirected graph. A list needs more,
# as its few edges may all point one way by chance.
_FEWEST_ONE_SIDED = {"matrix": 2, "list": 10}


def as_block(
    part: Matrices | Edges, directed: bool, rule: Rule | None = None, repeats: Rule | None = None
) -> tuple[Block, Adjustments]:
    """A new block, and the number of graphs that each adjustment was made to.

    The `rule` merges an edge's two directions. It also merges an edge that is listed several
    times, unless `repeats` is a rule for that. A bipartite part is neither `directed` nor not.
    """
    adjustments = Adjustments()
    block: Block
    with np.errstate(invalid="ignore", over="ignore"):
        if part.n_left is not None:
            space = BipartiteSpace(part.n_left, part.n_vertices - part.n_left)
            block = _bipartite(part, space, repeats or rule, adjustments)
        elif isinstance(part, Matrices) and directed:
            block = _directed_matrices(part, adjustments)
        elif isinstance(part, Matrices):
            block = _undirected_matrices(part, rule, adjustments)
        elif directed:
            block = _directed_edges(part, repeats, adjustments)
        else:
            block = _undirected_edges(part, rule, repeats or rule, adjustments)
    return block, Adjustments({change: count for change, count in adjustments.items() if count})


def strict_block(part: Matrices | Edges, directed: bool) -> Block:
    """A new block from a caller's own objects, for which there is no rule to state."""
    try:
        block, _ = as_block(part, directed)
    except RepeatError as error:
        raise InputError(f"{error} Merge the parallel edges first.") from None
    except AsymmetryError as error:
        raise InputError(
            f"{error} To keep its directions, give je.as_graphs(graphs, directed=True), or use "
            "`jointembed import --directed`. Else make it undirected first, as with "
            "(A + A.T) / 2 or `jointembed import --symmetrize mean`, max or sum."
        ) from None
    return block


def is_triangle(part: Edges) -> bool:
    """Whether too many edges for chance all lie on one side of the diagonal."""
    n_above = int(np.sum(part.rows < part.cols))
    n_below = int(np.sum(part.rows > part.cols))
    return min(n_above, n_below) == 0 and n_above + n_below >= _FEWEST_ONE_SIDED["list"]


def _undirected_matrices(part: Matrices, rule: Rule | None, adjustments: Adjustments) -> DenseBlock:
    """Each matrix's upper triangle. Most are symmetric and finite, and need nothing more."""
    n = part.n_vertices
    space = SymmetricSpace(n)
    upper_entries, lower_entries = _triangle_entries(n)
    packed = np.empty((part.n_graphs, space.n_pairs()), float_type(part.values.dtype))
    step = max(1, _ENTRIES_AT_ONCE // n**2)
    scratch = np.empty_like(packed[:step])
    for start in range(0, part.n_graphs, step):
        flat = np.asarray(part.values[start : start + step], packed.dtype).reshape(-1, n * n)
        # First, since it reads in order, and so fills the cache faster than the gathers would.
        is_finite = np.isfinite(np.vdot(flat, flat))
        # With "wrap", `take` writes straight to `out`, and not through a buffer.
        upper = flat.take(upper_entries, axis=1, out=packed[start : start + step], mode="wrap")
        lower = flat.take(lower_entries, axis=1, out=scratch[: len(flat)], mode="wrap")
        if rule == "sum" or not is_finite or (upper != lower).any():
            triangles = merging.DenseDirections(part, upper, lower, space, first_graph=start)
            upper[:] = _merge_triangles(triangles, rule, adjustments)
    return DenseBlock(packed, space)


@lru_cache(maxsize=2)
def _triangle_entries(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each pair lies in a flattened n × n matrix: above the diagonal, and below it."""
    upper = np.flatnonzero(~np.tri(n, k=-1, dtype=bool))
    rows, cols = np.divmod(upper, n)
    return upper, cols * n + rows


def _merge_triangles(
    triangles: merging.DenseDirections, rule: Rule | None, adjustments: Adjustments
) -> np.ndarray:
    """(graph, pair): one weight from both triangles, whose diagonals this sets to 0."""
    upper, lower = triangles.forward, triangles.backward
    diagonal = triangles.space.loop_ids()
    loops = upper[:, diagonal]
    upper[:, diagonal] = 0
    lower[:, diagonal] = 0
    triangles.refuse_infinite()

    upper_has_edges = (np.abs(upper) > 0).any(axis=1)  # NaN is no edge
    lower_has_edges = (np.abs(lower) > 0).any(axis=1)
    only_upper = upper_has_edges & ~lower_has_edges
    only_lower = lower_has_edges & ~upper_has_edges
    empty = ~upper_has_edges & ~lower_has_edges
    if empty.any():
        # A graph without edges, too, may be one triangle with NaN in all of the other.
        size = triangles.space.n_pairs(loops=False)
        only_upper |= empty & (np.isnan(lower).sum(axis=1) == size)
        only_lower |= empty & (np.isnan(upper).sum(axis=1) == size)

    weights = triangles.merged(only_upper | only_lower, rule, adjustments)
    weights[only_upper] = upper[only_upper]
    weights[only_lower] = lower[only_lower]
    weights[:, diagonal] = np.where(np.isinf(loops), 0, loops)
    adjustments[merging.MIRRORED] += int((upper_has_edges != lower_has_edges).sum())
    adjustments[merging.INFINITE_DIAGONAL] += int(np.isinf(loops).any(axis=1).sum())
    return weights


def _undirected_edges(
    part: Edges, rule: Rule | None, repeats: Rule | None, adjustments: Adjustments
) -> SparseBlock:
    space = SymmetricSpace(part.n_vertices)
    edges = merging.merge_repeats(part, repeats, adjustments)

    # Lay each pair's two directions side by side, with 0 for one that is not listed.
    is_first = merging.first_of_each(edges.keys)
    both = np.zeros((2, is_first.sum()), edges.weights.dtype)
    both[edges.is_backward.astype(np.intp), np.cumsum(is_first) - 1] = edges.weights
    forward, backward = both
    owners, ids = np.divmod(edges.keys[is_first], max(space.n_pairs(), 1))
    rows, cols = space.ends(ids)
    is_loop = space.is_loop(rows, cols)
    loops = forward[is_loop]
    forward[is_loop] = 0
    pairs = merging.SparseDirections(part, forward, backward, part.n_graphs, owners, rows, cols)
    pairs.refuse_infinite()

    is_forward, is_backward = np.abs(both) > 0
    any_in_graph = pairs.largest_by_graph
    if part.kind == "directed":
        mirrored = np.zeros(part.n_graphs, bool)
    elif part.kind == "list":  # no edge is listed both ways
        mirrored = ~any_in_graph(is_forward & is_backward)
    else:  # one triangle is empty
        mirrored = ~(any_in_graph(is_forward) & any_in_graph(is_backward))
    if part.kind != "undirected":
        has_edges = any_in_graph(is_forward | is_backward)
        adjustments[merging.MIRRORED] += int((mirrored & has_edges).sum())

    # Where neither direction is an edge, the sum keeps a NaN from either.
    one_way = np.where(is_forward, forward, np.where(is_backward, backward, forward + backward))
    weights = np.where(mirrored[owners], one_way, pairs.merged(mirrored, rule, adjustments))
    weights[is_loop] = np.where(np.isinf(loops), 0, loops)
    adjustments[merging.INFINITE_DIAGONAL] += len(np.unique(owners[is_loop][np.isinf(loops)]))

    offsets = np.searchsorted(owners, np.arange(part.n_graphs + 1))
    block = SparseBlock(offsets, rows.astype(np.int32), cols.astype(np.int32), weights, space)
    return block.only_edges()


def _directed_matrices(part: Matrices, adjustments: Adjustments) -> DenseBlock:
    values = np.array(part.values, float_type(part.values.dtype), order="C")
    block = DenseBlock(values.reshape(part.n_graphs, -1), DirectedSpace(part.n_vertices))
    _inspect_directed(block, part, _FEWEST_ONE_SIDED["matrix"], adjustments)
    return block


def _directed_edges(part: Edges, repeats: Rule | None, adjustments: Adjustments) -> SparseBlock:
    """Only a file that declares its edges undirected gives each in both directions."""
    edges = merging.merge_repeats(part, repeats, adjustments)
    unordered = SymmetricSpace(part.n_vertices)
    owners, ids = np.divmod(edges.keys, max(unordered.n_pairs(), 1))
    low, high = unordered.ends(ids)
    rows = np.where(edges.is_backward, high, low).astype(np.int32)
    cols = np.where(edges.is_backward, low, high).astype(np.int32)
    weights = edges.weights
    if part.kind == "undirected":
        joins_two = rows != cols
        rows, cols = np.append(rows, cols[joins_two]), np.append(cols, rows[joins_two])
        owners = np.append(owners, owners[joins_two])
        weights = np.append(weights, weights[joins_two])

    space = DirectedSpace(part.n_vertices)
    order = np.lexsort((space.ids(rows, cols), owners))
    offsets = np.searchsorted(owners[order], np.arange(part.n_graphs + 1))
    block = SparseBlock(offsets, rows[order], cols[order], weights[order], space)
    _inspect_directed(block, part, _FEWEST_ONE_SIDED.get(part.kind), adjustments)
    return block.only_edges()


def _bipartite(
    part: Matrices | Edges, space: BipartiteSpace, repeats: Rule | None, adjustments: Adjustments
) -> Block:
    block: Block
    if isinstance(part, Matrices):
        values = np.array(part.values, float_type(part.values.dtype), order="C")
        block = DenseBlock(values.reshape(part.n_graphs, -1), space)
    else:
        # Every edge runs from a left vertex to a right one, which is from the lower to the higher.
        edges = merging.merge_repeats(part, repeats, adjustments)
        unordered = SymmetricSpace(part.n_vertices)
        owners, ids = np.divmod(edges.keys, max(unordered.n_pairs(), 1))
        rows, cols = (ends.astype(np.int32) for ends in space.ends_between(*unordered.ends(ids)))
        offsets = np.searchsorted(owners, np.arange(part.n_graphs + 1))
        block = SparseBlock(offsets, rows, cols, edges.weights, space).only_edges()
    if np.isinf(block.weights).any():
        _refuse_infinite(block, part, np.isinf(block.weights))
    return block


def _refuse_infinite(block: Block, part: Matrices | Edges, refused: np.ndarray) -> None:
    """Name the first weight in the mask `refused`, if there is one."""
    if refused.any():
        one, other = block.space.vertices_at(*block.pairs.ends)
        graph = int(np.flatnonzero(block.sum_by_graph(refused))[0])
        pair = refused.argmax() % len(one)  # the pairs run along the last axis
        raise merging.infinite_weight_error(
            part, merging.PairInGraph(graph, one[pair], other[pair])
        )


def _inspect_directed(
    block: Block, part: Matrices | Edges, fewest_one_sided: int | None, adjustments: Adjustments
) -> None:
    """Deal with infinite weights, in place, and count the graphs that lie in one triangle."""
    rows, cols = block.pairs.ends
    infinite = np.isinf(block.weights)
    if infinite.any():
        _refuse_infinite(block, part, infinite & (rows != cols))
        n_graphs = np.count_nonzero(block.sum_by_graph(infinite))
        adjustments[merging.INFINITE_DIAGONAL] += int(n_graphs)
        block.weights[infinite] = 0
    if fewest_one_sided:
        is_edge = np.abs(block.weights) > 0
        above = block.sum_by_graph(is_edge & (rows < cols))
        below = block.sum_by_graph(is_edge & (rows > cols))
        one_sided = (above + below >= fewest_one_sided) & (np.minimum(above, below) == 0)
        adjustments[merging.ONE_SIDED] += int(one_sided.sum())
