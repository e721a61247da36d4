"""What a reader gives: `read(path, options)` yields a file's graphs in *parts*, a few at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from jointembed.errors import InputError
from jointembed.formats.limits import check_shape
from jointembed.formats.settings import BIPARTITE_HINT

# What a file's edges stand for.
#   "list":       lines that name only the vertices with edges, each edge in either direction
#   "matrix":     the entries of a sparse matrix, of which one triangle may be left out
#   "undirected": edges that the file declares to run both ways
#   "directed":   edges that the file declares to run one way
EdgeKind = Literal["list", "matrix", "undirected", "directed"]


class NotAGraphError(InputError):
    """The file is some other table, such as covariates. Among graph files it is passed over."""


class WrongShapeError(InputError):
    """It is a side file, or a damaged graph. The names of the files beside it may settle which."""


class UnclearTableError(InputError):
    """The file is an edge list or a matrix. The files beside it may settle which."""


class UnclearAxisError(InputError):
    """A time series does not show which axis is time. The shapes of the files beside it may."""

    def __init__(self, shapes: list[tuple[int, int]]) -> None:
        super().__init__(shapes)
        self.shapes = shapes


@dataclass(kw_only=True)
class Part:
    """Consecutive graphs of one file, as written there: not yet checked or symmetric."""

    names: Sequence[str] | None = None  # of the vertices, unless they are known only by position
    # Of bipartite graphs, how many of the vertices are on the left. Those come first, except in a
    # list of edges, whose names are yet to be sorted.
    n_left: int | None = None
    ids: Sequence[Any] | None = None  # of the graphs, where the file gives them
    unread_ids: str | None = None  # why the file's ids are not read, if it has such
    unread_names: str | None = None  # the same for the names of its vertices
    first: int | None = None  # the position of the first graph, in a file of several
    notes: list[str] = field(default_factory=list)  # choices made in reading, for the account
    warnings: list[str] = field(default_factory=list)  # those that the user should see at once
    covariates: dict[str, np.ndarray] = field(default_factory=dict)  # each by graph
    attributes: dict[str, list[str]] = field(default_factory=dict)  # each by vertex, as text
    label: str | None = None  # the attribute that may name the vertices better than `names`

    def message_start(self, graph: int) -> str:
        """The first words of a message about something in one graph, ending in "the"."""
        if self.ids is not None:
            return f"In graph {self.ids[graph]}, the"
        if self.first is not None:
            return f"In graph {self.first + graph}, the"
        return "The"

    def edge_in_words(self, source: int, target: int) -> str:
        if self.names is None:
            return f"from {source} to {target - (self.n_left or 0)}"
        return f"from {self.names[source]} to {self.names[target]}"


@dataclass
class Matrices(Part):
    values: np.ndarray  # (graph, row, col)

    @property
    def n_graphs(self) -> int:
        return len(self.values)

    @property
    def n_vertices(self) -> int:
        return (self.n_left or 0) + self.values.shape[2]

    def connected_vertices(self) -> np.ndarray:
        """(graph, vertex): a mask of those with a weight other than 0 to some other vertex."""
        is_edge = self.values != 0
        if self.n_left is not None:
            return np.hstack([is_edge.any(axis=2), is_edge.any(axis=1)])
        diagonal = np.arange(self.n_vertices)
        is_edge[:, diagonal, diagonal] = False
        is_target = is_edge.any(axis=1)
        if is_target.all():  # as is usual, and then the rows need no search
            return is_target
        return is_target | is_edge.any(axis=2)


@dataclass
class Edges(Part):
    rows: np.ndarray  # each edge's two vertices
    cols: np.ndarray
    weights: np.ndarray
    n_vertices: int
    kind: EdgeKind
    owners: np.ndarray | None = None  # each edge's graph, when there are several
    n_graphs: int = 1
    lines: np.ndarray | None = None  # each edge's line in the file

    def connected_vertices(self) -> np.ndarray:
        """(graph, vertex): a mask of those with a weight other than 0 to some other vertex."""
        joins_two = (self.weights != 0) & (self.rows != self.cols)
        owners = 0 if self.owners is None else self.owners[joins_two]
        connected = np.zeros((self.n_graphs, self.n_vertices), bool)
        connected[owners, self.rows[joins_two]] = True
        connected[owners, self.cols[joins_two]] = True
        return connected


def one_graph(matrix: Any, bipartite: bool = False, **labels: Any) -> Matrices | Edges:
    """A part from a NumPy or SciPy sparse matrix. The `labels` are fields of `Part`."""
    if matrix.ndim != 2:
        raise InputError(f"A graph is a matrix, but this has shape {matrix.shape}.")
    if matrix.shape[0] != matrix.shape[1] and not bipartite:
        raise InputError(
            f"A graph is a square matrix, but this has shape {matrix.shape}. {BIPARTITE_HINT}"
        )
    check_numeric(matrix.dtype)
    check_shape(1, matrix.shape, dense=not sp.issparse(matrix))
    if not sp.issparse(matrix):
        n_left = matrix.shape[0] if bipartite else None
        return Matrices(np.asarray(matrix)[None], n_left=n_left, **labels)
    entries = sp.coo_array(matrix, dtype=np.result_type(matrix.dtype, np.float32), copy=True)
    entries.sum_duplicates()  # what repeated entries mean to SciPy
    return from_entries(entries, bipartite, **labels)


def from_entries(entries: sp.coo_array, bipartite: bool, **labels: Any) -> Edges:
    """A part from the entries of a sparse matrix, as they are listed."""
    n_rows, n_cols = entries.shape
    if not bipartite:
        return Edges(entries.row, entries.col, entries.data, n_rows, "matrix", **labels)
    ends = entries.row, entries.col + n_rows
    return Edges(*ends, entries.data, n_rows + n_cols, "matrix", n_left=n_rows, **labels)


def from_network(network: Any, weight: str, **labels: Any) -> Edges:
    """A part from a networkx graph, with the weights in its edges' attribute `weight`."""
    position_of = {node: position for position, node in enumerate(network.nodes)}
    try:
        triples = [
            (position_of[source], position_of[target], value)
            for source, target, value in network.edges(data=weight, default=1)
        ]
        rows, cols, weights = np.array(triples, float).reshape(-1, 3).T
    except (TypeError, ValueError) as error:
        start = Part(**labels).message_start(0)
        raise InputError(f"{start} weights are not all numbers: {error}.") from None
    kind: EdgeKind = "directed" if network.is_directed() else "undirected"
    names = [str(node) for node in position_of]
    return Edges(
        rows.astype(int), cols.astype(int), weights, len(names), kind, names=names, **labels
    )


def mixed_kinds(bipartite: str, other: str) -> InputError:
    """For two files of one import, of which only the first says that it is bipartite."""
    return InputError(
        f"{bipartite} says that it is bipartite, and {other} does not. Add --bipartite yes or "
        "--bipartite no, which holds for all files."
    )


def slice_ids(count: int) -> list[str]:
    """For the graphs of a stack without ids. A bare number could be taken for a subject's."""
    return [f"slice-{position}" for position in range(count)]


def check_numeric(dtype: np.dtype) -> None:
    if dtype.kind not in "biuf":
        raise InputError(f"Weights must be real numbers, but these have the type {dtype}.")


def float_type(dtype: np.dtype) -> np.dtype:
    """The type of the weights made from values of this type."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)
