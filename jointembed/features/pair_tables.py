"""A collection as tables of graphs by pairs, under one or more transforms of its weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.features.weights import TRANSFORMS, WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, GraphSum
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.products import LARGEST_WEIGHT
from jointembed.graphs.tables import PairTable, PairTables, first_moments
from jointembed.reduction import ByGraph, R

# The driver holds several float64 numbers for each pair, so a higher limit takes gigabytes more.
MOST_PAIRS = 2**25


class TableSurvey(NamedTuple):
    """What an analysis of all pairs needs to know before it begins."""

    total_weight: ByGraph  # after the transform
    n_missing: ByGraph
    support: GraphSum | None  # of sparse blocks: how many graphs have each edge


@dataclass(frozen=True, eq=False)
class ViewPasses:
    """Passes whose functions get one `PairTable`, of those that `table_passes` keeps."""

    passes: Passes
    number: int = 0  # of the table

    def __call__(self, function: Callable[..., R], *by_graph: np.ndarray) -> R:
        return self.passes(partial(_on_table, self.number, function), *by_graph)


def _on_table(number: int, function: Callable[..., R], tables: PairTables, *rows: np.ndarray) -> R:
    return function(tables[number], *rows)


def survey(graphs: Graphs, weight_maps: Sequence[WeightMap]) -> tuple[Pairs, TableSurvey]:
    """One pass: the pairs that the tables need, and what else the pass found.

    Those are all pairs of a dense collection, and of a sparse one those at which any graph has an
    edge. Total weights are under the first of the `weight_maps`.
    """
    only_edges = graphs.sparse and not any(TRANSFORMS[each.name].adds_edges for each in weight_maps)
    if not only_edges:
        _check_size(graphs.space.n_pairs())
    found = graphs.passes(keep=False)(partial(_survey_block, weight_maps[0], only_edges))
    pairs = found.support.graph().pairs if found.support else Pairs.all(graphs.space)
    _check_size(len(pairs))
    if len(pairs) == 0:
        raise InputError("The graphs have no edges between two vertices.")
    return pairs, found


def table_passes(graphs: Graphs, pairs: Pairs, weight_maps: Sequence[WeightMap]) -> Passes:
    """Passes whose functions get `PairTables`, with a table for each of the `weight_maps`.

    The `pairs` are those of `survey`. The tables are kept between passes, where they fit.
    """
    prepare = partial(block_tables, pairs if graphs.sparse else None, weight_maps)
    return graphs.passes().over(prepare, nbytes=graphs.nbytes * len(weight_maps))


def block_tables(pairs: Pairs | None, weight_maps: Sequence[WeightMap], block: Block) -> PairTables:
    """One block's tables, of some sorted `pairs` or of all. The block may be changed."""
    block = block.without_self_loops().astype(np.float32)
    tables = PairTables()
    for number, weights in enumerate(weight_maps, 1):
        # A transform may work in place, so all but the last one get a copy.
        given = block if number == len(weight_maps) else block.copy()
        tables.append(PairTable.of(weights.transform_block(given), pairs))
    return tables


def total_weights(weights: WeightMap, block: Block) -> np.ndarray:
    """(graph,): the sum of the transformed weights between vertices. The block may be changed."""
    block = weights.transform_block(block.without_self_loops())
    values = block.weights.astype(float)
    values[np.isnan(values)] = 0
    return block.sum_by_graph(values)


def varying(graphs: Graphs, weights: WeightMap, pairs: Pairs) -> np.ndarray:
    """A mask of those of the `pairs` whose weights differ between the graphs.

    That takes a pass, unless the first block shows that they all do.
    """
    order = np.argsort(pairs.ids)
    passes = graphs.passes(partial(block_tables, pairs[order], [weights]), keep=False)
    if len(graphs.spans) > 1:
        first_block = passes.part(np.arange(graphs.chunk_size))
        if _varying_columns(first_block).all():
            return np.ones(len(pairs), bool)
    return _varying_columns(passes)[np.argsort(order)]


def _varying_columns(passes: Passes) -> np.ndarray:
    moments = ViewPasses(passes)(first_moments, np.ones((passes.n_graphs, 1)))
    return moments.deviations(0, passes.n_graphs) > 0


def _survey_block(weights: WeightMap, only_edges: bool, block: Block) -> TableSurvey:
    block = block.without_self_loops()
    if np.fmax.reduce(np.abs(block.weights), axis=None, initial=0) > LARGEST_WEIGHT:
        raise InputError(f"There is a weight beyond ±{LARGEST_WEIGHT:g}. Rescale the weights.")
    support = GraphSum.of(block.indicator(block.weights != 0)) if only_edges else None
    n_missing = block.sum_by_graph(np.isnan(block.weights))
    return TableSurvey(total_weights(weights, block), n_missing, support)


def _check_size(count: int) -> None:
    if count > MOST_PAIRS:
        raise InputError(
            f"These graphs have edges on {count:,} pairs, and an analysis of all pairs takes up "
            f"to {MOST_PAIRS:,}. Embed them, and use `regress` or `classify` on the fit."
        )
