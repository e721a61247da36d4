"""An ordered collection of graphs on the same vertices, read a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from jointembed import schema
from jointembed.errors import InputError
from jointembed.graphs.blocks import Block
from jointembed.graphs.display import collection_html
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.passes import (
    NO_CHECKPOINT,
    Checkpoint,
    DivisibleSource,
    Passes,
    Source,
    load_runs,
    load_then,
    then,
)
from jointembed.runner import Load, LocalRunner, Runner


@dataclass(frozen=True, eq=False, repr=False)
class Graphs:
    """A lazy collection of m graphs on n vertices. Nothing is read until a pass asks for it.

    >>> import jointembed as je
    >>> graphs = je.simulate_sbm(graphs=5, vertices=20)
    >>> graphs
    <Graphs: 5 dense graphs on 20 vertices>
    >>> graphs.take([3, 0]).ids.tolist()
    [3, 0]
    >>> graphs.to_xarray().shape
    (5, 20, 20)
    """

    source: Source
    covariates: pd.DataFrame  # indexed by graph id
    vertices: pd.DataFrame  # indexed by vertex name
    chunk_size: int  # graphs in a block
    n_edges: int | None = None  # in all, if the blocks are sparse; it may be an estimate
    dtype: str = "float32"
    truth: xr.Dataset = field(default_factory=xr.Dataset)  # what a simulation planted
    attrs: dict[str, Any] = field(default_factory=dict)
    path: str | None = None  # where it is stored, if it is
    origin: str | None = None  # the store that its blocks are read from, even once transformed
    runner: Runner = field(default_factory=LocalRunner)
    directed: bool = False

    def __len__(self) -> int:
        return len(self.covariates)

    def __repr__(self) -> str:
        storage = ("sparse" if self.sparse else "dense") + " directed" * self.directed
        return f"<Graphs: {len(self):,} {storage} graphs on {self.n_vertices:,} vertices>"

    def _repr_html_(self) -> str:
        title = repr(self).strip("<>")
        return collection_html(title, self.path, covariates=self.covariates, vertices=self.vertices)

    @property
    def ids(self) -> pd.Index:
        return self.covariates.index

    @property
    def n_vertices(self) -> int:
        return len(self.vertices)

    @property
    def sparse(self) -> bool:
        return self.n_edges is not None

    @property
    def nbytes(self) -> int:
        """About how much memory all the blocks take while fitting."""
        if self.n_edges is not None:
            return 14 * self.n_edges
        return 4 * len(self) * n_pairs(self.n_vertices, self.directed)

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each block's (start, stop)."""
        starts = range(0, len(self), self.chunk_size)
        return [(start, min(start + self.chunk_size, len(self))) for start in starts]

    def on(self, runner: Runner) -> "Graphs":
        """The same graphs, whose passes go to this runner."""
        return replace(self, runner=runner)

    def transformed(self, function: Callable[..., Any], *by_graph: np.ndarray) -> "Graphs":
        """Other graphs: `function(block, *rows)` of each block, with its rows of `by_graph`."""
        source = partial(then, self.source, function, by_graph=by_graph)
        # A fingerprint stands for the weights, so checkpoints and fits would mistake these.
        attrs = {k: v for k, v in self.attrs.items() if k not in ("fingerprint", "taken_from")}
        return replace(self, source=source, attrs=attrs, path=None)

    def edgewise(self, function: Callable[[Block], Block]) -> "Graphs":
        """As `transformed`, by a function that takes each edge on its own, and so pieces too."""
        graphs = self.transformed(function)
        if not isinstance(self.source, DivisibleSource):
            return graphs
        pieces = partial(_mapped_pieces, self.source, function)
        return replace(graphs, source=DivisibleSource(graphs.source, pieces))

    def take(self, positions: ArrayLike) -> "Graphs":
        """The graphs at these positions, in this order. They may repeat, or be a boolean mask."""
        try:
            at = np.arange(len(self))[np.asarray(positions)]
        except IndexError as error:
            raise InputError(
                f"These are not positions among {len(self):,} graphs: {error}."
            ) from None
        if at.ndim != 1 or not len(at):
            raise InputError("Give the positions of one or more graphs as a list, such as [1, 0].")
        source: Source = partial(_taken_source, self.source, self.chunk_size, at)
        if isinstance(self.source, DivisibleSource):
            source = DivisibleSource(
                source, partial(_taken_pieces, self.source, self.chunk_size, at)
            )
        return replace(
            self,
            source=source,
            covariates=self.covariates.iloc[at],
            truth=self.truth.isel(graph=at, missing_dims="ignore"),
            n_edges=self.n_edges and self.n_edges * len(at) // len(self),
            attrs={"taken_from" if k == "fingerprint" else k: v for k, v in self.attrs.items()},
            path=None,
        )

    def passes(
        self,
        prepare: Callable[[Block], Any] | None = None,
        keep: bool = True,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> Passes:
        """Passes over the blocks, or over what `prepare` makes of each."""
        shape = self.spans, self.n_vertices, self.directed, self.sparse, self.nbytes
        return Passes(self.source, *shape, self.runner, prepare, keep, checkpoint)

    def label(self, dataset: xr.Dataset) -> xr.Dataset:
        """Attach ids and covariates, and vertex names and attributes, where their dimension is."""
        for dim, table in (("graph", self.covariates), ("vertex", self.vertices)):
            if dim in dataset.dims:
                dataset = schema.with_labels(dataset, dim, table)
        return dataset

    def to_xarray(self) -> xr.DataArray:
        """The adjacency matrices as a lazy (graph, row, col) array. Edges run from row to col."""
        n = self.n_vertices
        step = max(1, min(self.chunk_size, 2**24 // n**2))
        matrices = xr.apply_ufunc(
            partial(_matrices, self.source),
            xr.DataArray(np.arange(len(self)), dims="graph").chunk(step),
            dask="parallelized",
            output_core_dims=[["row", "col"]],
            output_dtypes=[self.dtype],
            dask_gufunc_kwargs={"output_sizes": {"row": n, "col": n}},
        )
        dataset = schema.with_labels(matrices.to_dataset(name="weights"), "graph", self.covariates)
        dataset = schema.with_labels(dataset, "row", self.vertices)
        array = schema.with_labels(dataset, "col", self.vertices[[]])["weights"]
        return array.assign_attrs(directed=1) if self.directed else array


def unnamed(size: int, dim: str) -> pd.DataFrame:
    """The table of graphs or vertices that are known only by position."""
    return pd.DataFrame(index=pd.RangeIndex(size, name=dim))


def _matrices(source: Source, positions: np.ndarray) -> np.ndarray:
    return source(int(positions[0]), int(positions[-1]) + 1)().squares()


def _taken_source(
    source: Source, chunk_size: int, positions: np.ndarray, start: int, stop: int
) -> Load:
    """Each chunk is read once, in whatever order its graphs are wanted."""
    wanted, order = np.unique(positions[start:stop], return_inverse=True)
    loads = [(source(*_span(run)), run - run[0]) for run in _runs(wanted, chunk_size)]
    return partial(_load_runs, loads, order)


def _taken_pieces(
    source: DivisibleSource, chunk_size: int, positions: np.ndarray, start: int, stop: int
) -> list[Load]:
    wanted = positions[start:stop]
    return [
        partial(_load_placed, load, wanted - run[0])
        for run in _runs(np.unique(wanted), chunk_size)
        for load in source.pieces(*_span(run))
    ]


def _mapped_pieces(
    source: DivisibleSource, function: Callable, start: int, stop: int
) -> list[Load]:
    return [partial(load_then, load, function) for load in source.pieces(start, stop)]


def _runs(positions: np.ndarray, chunk_size: int) -> list[np.ndarray]:
    """Ascending positions, by chunk."""
    return np.split(positions, np.flatnonzero(np.diff(positions // chunk_size)) + 1)


def _span(run: np.ndarray) -> tuple[int, int]:
    return int(run[0]), int(run[-1]) + 1


def _load_placed(load: Load, positions: np.ndarray) -> Block:
    """The piece's graphs at these positions, and empty ones for positions outside it."""
    piece = load()
    padded = replace(piece, offsets=np.append(piece.offsets, piece.offsets[-1]))
    return padded.take(np.where((positions >= 0) & (positions < len(piece)), positions, len(piece)))


def _load_runs(runs: list[tuple[Load, np.ndarray]], order: np.ndarray) -> Block:
    block = load_runs(runs)
    return block if np.array_equal(order, np.arange(len(block))) else block.take(order)
