"""An ordered collection of graphs on the same vertices, read a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.blocks import Block, concatenate, n_pairs
from jointembed.runner import Load, LocalRunner, Runner, Tally

# Given (start, stop), how to load those graphs. Called on the driver; the load runs anywhere.
Source = Callable[[int, int], Load]


@dataclass(frozen=True, eq=False, repr=False)
class Graphs:
    """A lazy collection. Nothing is read until a pass asks for it."""

    source: Source
    covariates: pd.DataFrame  # indexed by graph id
    vertices: pd.DataFrame  # indexed by vertex name
    chunk_size: int  # graphs in a block
    n_edges: int | None = None  # in all, if the blocks are sparse; it may be an estimate
    dtype: str = "float32"
    truth: xr.Dataset = field(default_factory=xr.Dataset)  # what a simulation planted
    attrs: dict[str, Any] = field(default_factory=dict)
    path: str | None = None  # where it is stored, if it is
    runner: Runner = field(default_factory=LocalRunner)

    def __len__(self) -> int:
        return len(self.covariates)

    def __repr__(self) -> str:
        storage = "sparse" if self.sparse else "dense"
        return f"<Graphs: {len(self):,} {storage} graphs on {self.n_vertices:,} vertices>"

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
        return 4 * len(self) * n_pairs(self.n_vertices)

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each block's (start, stop)."""
        starts = range(0, len(self), self.chunk_size)
        return [(start, min(start + self.chunk_size, len(self))) for start in starts]

    def on(self, runner: Runner) -> "Graphs":
        return replace(self, runner=runner)

    def transformed(self, function: Callable[[Block], Block]) -> "Graphs":
        """The collection with `function` applied to each block as it is loaded."""
        source = partial(_transformed_source, self.source, function)
        return replace(self, source=source, path=None)

    def take(self, positions: np.ndarray) -> "Graphs":
        """The graphs at these positions, which ascend and may repeat."""
        edges = self.n_edges and self.n_edges * len(positions) // len(self)
        return replace(
            self,
            source=partial(_taken_source, self.source, self.chunk_size, np.asarray(positions)),
            covariates=self.covariates.iloc[positions],
            truth=self.truth.isel(graph=positions, missing_dims="ignore"),
            n_edges=edges,
            path=None,
        )

    def passes(self, prepare: Callable[[Block], Any] | None = None, keep: bool = True) -> "Passes":
        """Passes over the blocks, or over what `prepare` makes of each."""
        return Passes(self.transformed(prepare) if prepare else self, keep)

    def label(self, dataset: xr.Dataset) -> xr.Dataset:
        """Attach ids and covariates, and vertex names and attributes, where their dimension is."""
        for dim, table in (("graph", self.covariates), ("vertex", self.vertices)):
            if dim in dataset.dims:
                dataset = schema.with_labels(dataset, dim, table)
        return dataset

    def to_xarray(self) -> xr.DataArray:
        """The adjacency matrices as a lazy (graph, row, col) array."""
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
        return schema.with_labels(dataset, "col", self.vertices[[]])["weights"]


class Passes:
    """Runs a function on every block and combines the tallies, as often as asked."""

    def __init__(self, graphs: Graphs, keep: bool) -> None:
        self.count = 0
        self._spans = graphs.spans
        loads = [graphs.source(*span) for span in self._spans]
        self._sweep = graphs.runner.sweep(loads, graphs.nbytes, keep)

    def __call__(self, function: Callable[..., Tally], *per_graph: np.ndarray) -> Tally:
        """Call `function(block, *rows)`, where `rows` are the block's part of `per_graph`."""
        self.count += 1
        arguments = [tuple(rows[start:stop] for rows in per_graph) for start, stop in self._spans]
        return self._sweep(function, arguments, f"pass {self.count}")


def unnamed(size: int, dim: str) -> pd.DataFrame:
    """The table of graphs or vertices that are known only by position."""
    return pd.DataFrame(index=pd.RangeIndex(size, name=dim))


def _matrices(source: Source, positions: np.ndarray) -> np.ndarray:
    return source(int(positions[0]), int(positions[-1]) + 1)().to_dense().squares()


def _transformed_source(source: Source, function: Callable, start: int, stop: int) -> Load:
    return partial(_load_then, source(start, stop), function)


def _load_then(load: Load, function: Callable) -> Any:
    return function(load())


def _taken_source(
    source: Source, chunk_size: int, positions: np.ndarray, start: int, stop: int
) -> Load:
    wanted = positions[start:stop]
    runs = np.split(wanted, np.flatnonzero(np.diff(wanted // chunk_size)) + 1)
    return partial(_load_runs, [(source(int(r[0]), int(r[-1]) + 1), r - r[0]) for r in runs])


def _load_runs(runs: list[tuple[Load, np.ndarray]]) -> Block:
    return concatenate([load().take(positions) for load, positions in runs])
