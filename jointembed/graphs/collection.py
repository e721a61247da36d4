"""An ordered collection of graphs on the same vertices, read a block at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from jointembed import schema, sides
from jointembed.errors import InputError
from jointembed.graphs import sources
from jointembed.graphs.blocks import Block
from jointembed.graphs.display import collection_html
from jointembed.graphs.passes import NO_CHECKPOINT, Checkpoint, Passes
from jointembed.graphs.sources import Source
from jointembed.graphs.space import PairSpace, space_attributes
from jointembed.runner import LocalRunner, Runner

# The default size of a block. Larger blocks cost fewer tasks, and more memory in each.
_USUAL_BLOCK_BYTES = 2**24
# A pass returns about d graphs for each block, so a block should hold well over d graphs. It may
# grow to `_LARGEST_BLOCK_BYTES` in order to hold `_FEWEST_GRAPHS_IN_BLOCK`.
_FEWEST_GRAPHS_IN_BLOCK = 32
_LARGEST_BLOCK_BYTES = 2**26
# Tiny graphs stop at this many, so that they still make several tasks.
_MOST_GRAPHS_IN_BLOCK = 2**14
# The matrix entries in a chunk of `to_xarray`: again fewer tasks against more memory in each.
_ENTRIES_IN_CHUNK = 2**24


@dataclass(frozen=True, eq=False, repr=False)
class Graphs:
    """A lazy collection of m graphs on n vertices. Nothing is read until a pass asks for it.

    Get one from `import_graphs`, `open_graphs`, `as_graphs` or a simulator.

    Examples
    --------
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
    space: PairSpace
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

    def __len__(self) -> int:
        return len(self.covariates)

    def __repr__(self) -> str:
        kind = "sparse" if self.sparse else "dense"
        if not self.space.symmetric:
            kind += f" {self.space.kind}"
        return f"<Graphs: {len(self):,} {kind} graphs on {self.space.size_in_words} vertices>"

    def _repr_html_(self) -> str:
        title = repr(self).strip("<>")
        return collection_html(title, self.path, covariates=self.covariates, vertices=self.vertices)

    @property
    def ids(self) -> pd.Index:
        return self.covariates.index

    @property
    def n_vertices(self) -> int:
        return self.space.n_vertices

    @property
    def directed(self) -> bool:
        return self.space.directed

    @property
    def bipartite(self) -> bool:
        return self.space.bipartite

    @property
    def sparse(self) -> bool:
        return self.n_edges is not None

    @property
    def nbytes(self) -> int:
        """About how much memory all the graphs take while fitting."""
        if self.n_edges is not None:
            return 14 * self.n_edges  # a row, a column and a weight take 12, and indices the rest
        return 4 * len(self) * self.space.n_pairs()

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each block's (start, stop)."""
        starts = range(0, len(self), self.chunk_size)
        return [(start, min(start + self.chunk_size, len(self))) for start in starts]

    def on(self, runner: Runner) -> "Graphs":
        """The same graphs, whose passes go to this runner."""
        return replace(self, runner=runner)

    def without_covariates(self) -> "Graphs":
        """The same graphs known only by position, which are cheap to send to a worker."""
        return replace(self, covariates=unnamed(len(self), "graph"))

    def transformed(self, function: Callable[..., Any], *by_graph: np.ndarray) -> "Graphs":
        """Other graphs: `function(block, *rows)` of each block, with its rows of `by_graph`."""
        return self._with_other_weights(sources.mapped(self.source, function, by_graph))

    def transformed_edgewise(self, function: Callable[[Block], Block]) -> "Graphs":
        """As `transformed`, by a function that takes each edge on its own, and so pieces too."""
        return self._with_other_weights(sources.mapped_edgewise(self.source, function))

    def in_vertex_order(self, names: pd.Index) -> "Graphs":
        """The graphs with their vertices in the order of `names`, if those are just their names."""
        wanted, present = names.astype(str), self.vertices.index.astype(str)
        if wanted.equals(present) or len(wanted) != len(present) or set(wanted) != set(present):
            return self
        renumber = methodcaller("renumbered", wanted.get_indexer(present), self.space)
        vertices = self.vertices.iloc[present.get_indexer(wanted)]
        return replace(self.transformed_edgewise(renumber), vertices=vertices)

    def take(self, positions: ArrayLike) -> "Graphs":
        """Choose some of the graphs.

        Parameters
        ----------
        positions
            The positions of the graphs, in the order wanted. They may repeat, or be a boolean mask.

        Returns
        -------
        Graphs
            A lazy collection of those graphs, with their covariates.
        """
        try:
            chosen = np.arange(len(self))[np.asarray(positions)]
        except IndexError as error:
            raise InputError(
                f"These are not positions among {len(self):,} graphs: {error}."
            ) from None
        if chosen.ndim != 1 or len(chosen) == 0:
            raise InputError("Give the positions of one or more graphs as a list, such as [1, 0].")
        attrs = dict(self.attrs)
        if "fingerprint" in attrs:  # it stands for the whole collection
            attrs["taken_from"] = attrs.pop("fingerprint")
        return replace(
            self,
            source=sources.taken(self.source, self.chunk_size, chosen),
            covariates=self.covariates.iloc[chosen],
            truth=self.truth.isel(graph=chosen, missing_dims="ignore"),
            n_edges=None if self.n_edges is None else self.n_edges * len(chosen) // len(self),
            attrs=attrs,
            path=None,
        )

    def passes(
        self,
        prepare: Callable[[Block], Any] | None = None,
        keep: bool = True,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> Passes:
        """Passes over the blocks, or over what `prepare` makes of each."""
        return Passes(
            source=self.source,
            spans=self.spans,
            space=self.space,
            sparse=self.sparse,
            nbytes=self.nbytes,
            runner=self.runner,
            prepare=prepare,
            keep=keep,
            checkpoint=checkpoint,
        )

    def label(self, dataset: xr.Dataset) -> xr.Dataset:
        """Attach ids and covariates, and vertex names and attributes, where their dimension is."""
        for dim, table in (("graph", self.covariates), ("vertex", self.vertices)):
            if dim in dataset.dims:
                dataset = schema.with_labels(dataset, dim, table)
        return dataset

    def to_xarray(self) -> xr.DataArray:
        """The adjacency matrices.

        Returns
        -------
        xarray.DataArray
            A lazy (graph, row, col) array, with the covariates and the vertex table as
            coordinates. A directed edge runs from its row to its column. Of bipartite graphs,
            the rows are the left vertices and the columns the right ones.
        """
        n_rows, n_cols = self.space.shape
        chunk_size = max(1, min(self.chunk_size, _ENTRIES_IN_CHUNK // (n_rows * n_cols)))
        matrices = xr.apply_ufunc(
            partial(_matrices, self.source),
            xr.DataArray(np.arange(len(self)), dims="graph").chunk(chunk_size),
            dask="parallelized",
            output_core_dims=[["row", "col"]],
            output_dtypes=[self.dtype],
            dask_gufunc_kwargs={"output_sizes": {"row": n_rows, "col": n_cols}},
        )
        rows = self.vertices.iloc[self.space.row_vertices]
        cols = self.vertices.iloc[self.space.col_vertices]
        if self.bipartite:  # each side has the attributes that describe it
            rows = rows.drop(columns=sides.COLUMN, errors="ignore").dropna(axis=1, how="all")
            cols = cols.drop(columns=sides.COLUMN, errors="ignore").dropna(axis=1, how="all")
        else:
            cols = cols[[]]
        dataset = schema.with_labels(matrices.to_dataset(name="weights"), "graph", self.covariates)
        dataset = schema.with_labels(dataset, "row", rows)
        array = schema.with_labels(dataset, "col", cols)["weights"]
        return array.assign_attrs(dict.fromkeys(space_attributes(self.space), 1))

    def _with_other_weights(self, source: Source) -> "Graphs":
        # A fingerprint stands for the weights, so checkpoints and fits would mistake these.
        attrs = dict(self.attrs)
        attrs.pop("fingerprint", None)
        attrs.pop("taken_from", None)
        return replace(self, source=source, attrs=attrs, path=None)


def unnamed(size: int, dim: str) -> pd.DataFrame:
    """The table of graphs or vertices that are known only by position."""
    return pd.DataFrame(index=pd.RangeIndex(size, name=dim))


def graphs_per_block(n_graphs: int, space: PairSpace, n_edges: int | None = None) -> int:
    """The default chunk size, for dense blocks or for sparse ones with `n_edges` in all."""
    graph_bytes = 4 * space.n_pairs() if n_edges is None else 12 * n_edges // n_graphs + 8
    fewest = min(_FEWEST_GRAPHS_IN_BLOCK, _LARGEST_BLOCK_BYTES // graph_bytes)
    most = min(max(_USUAL_BLOCK_BYTES // graph_bytes, fewest, 1), _MOST_GRAPHS_IN_BLOCK)
    # Blocks of equal size, or the worker with a short last one would stand idle.
    return math.ceil(n_graphs / math.ceil(n_graphs / most))


def _matrices(source: Source, positions: np.ndarray) -> np.ndarray:
    load = source(int(positions[0]), int(positions[-1]) + 1)
    return load().to_array()
