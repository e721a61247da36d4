"""A symmetric matrix of products between all graphs, as tasks that each give a strip of it.

The product of graphs i and j is a linear function of j, whose slopes are the *filter* of i. A
strip has the products of a few graphs with themselves and with all later ones. Their filters are
made where those graphs lie, and go to the workers that hold the others. So no process has a table
of all graphs by all pairs.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from jointembed.graphs.passes import Passes
from jointembed.graphs.tables import PairTables
from jointembed.reduction import Rows
from jointembed.runner import Shared, Task

# The numbers in the filters of one strip. More save passes, and take more of each worker's memory.
_ENTRIES_IN_STRIP = 2**23
# With more strips, fewer products are taken twice. Narrower ones are multiplied more slowly.
_STRIPS, _NARROWEST = 8, 128


class Products(Protocol):
    """Each method is given the tables of some graphs, and the slice that they are of all graphs."""

    def filters(self, tables: PairTables, graphs: slice) -> Any:
        """An array with a row for each graph."""

    def times(self, filters: Any, tables: PairTables, graphs: slice) -> np.ndarray:
        """(graph, filter)."""


def strips(passes: Passes, products: Products, entries_per_filter: int) -> list[Task]:
    """Tasks whose results, given to `assembled`, make the matrix."""
    n_graphs, shared = passes.n_graphs, Shared.value(products)
    width = max(math.ceil(n_graphs / _STRIPS), _NARROWEST)
    width = max(1, min(width, _ENTRIES_IN_STRIP // entries_per_filter))
    positions = np.arange(n_graphs)
    tasks = []
    for start in range(0, n_graphs, width):
        own, onwards = range(start, min(start + width, n_graphs)), range(start, n_graphs)
        filters = passes.later(_filters, positions, given=[shared, own], among=own)
        given = [shared, onwards, filters]
        tasks.append(passes.later(_products, positions, given=given, among=onwards))
    return tasks


def assembled(*strips: Rows) -> np.ndarray:
    """(graph, graph)."""
    n_graphs = len(strips[0].values)
    matrix = np.empty((n_graphs, n_graphs))
    for (values,) in strips:
        start, width = n_graphs - len(values), values.shape[1]
        own = slice(start, start + width)
        matrix[start:, own] = values
        matrix[own, start:] = values.T
        matrix[own, own] = (values[:width] + values[:width].T) / 2
    return matrix


def _filters(products: Products, wanted: range, tables: PairTables, positions: np.ndarray) -> Rows:
    return _on_part(products.filters, wanted, tables, positions)


def _products(
    products: Products, wanted: range, filters: Rows, tables: PairTables, positions: np.ndarray
) -> Rows:
    return _on_part(partial(products.times, filters.values), wanted, tables, positions)


def _on_part(function: Callable, wanted: range, tables: PairTables, positions: np.ndarray) -> Rows:
    """Call it for the `wanted` graphs of a block, whose graphs have these `positions` among all."""
    first = int(positions[0])
    start, stop = max(wanted.start, first), min(wanted.stop, first + len(positions))
    part = PairTables(table[start - first : stop - first] for table in tables)
    return Rows(function(part, slice(start, stop)))
