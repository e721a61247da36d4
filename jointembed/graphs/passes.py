"""Passes over a collection's blocks: run, counted, and saved so that a fit can resume."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from jointembed.graphs.blocks import Block, concatenate
from jointembed.reduction import R, add_rows, flatten, unflatten
from jointembed.runner import Load, MapReduce, Runner

Arrays = dict[str, Any]
# Given (start, stop), how to load those graphs. Called on the driver; the load runs anywhere.
Source = Callable[[int, int], Load]
_LONGEST_GAP = 16  # between wanted graphs that are loaded together


@dataclass(frozen=True)
class DivisibleSource:
    """A source of sparse graphs, with no missing pair, that can also be loaded in *pieces*.

    A piece is a block of the same graphs with only some of their edges.
    """

    whole: Source
    pieces: Callable[[int, int], list[Load]]

    def __call__(self, start: int, stop: int) -> Load:
        return self.whole(start, stop)


class Checkpoint:
    """Named steps whose results outlive a run. This one forgets; `store` has one that does not."""

    def load(self, step: str) -> Arrays | None:
        return None

    def save(self, step: str, arrays: Arrays) -> None:
        pass

    def remember(self, step: str, compute: Callable[[], Arrays]) -> Arrays:
        """The step's saved arrays, or else compute and save them."""
        arrays = self.load(step)
        if arrays is None:
            arrays = compute()
            self.save(step, arrays)
        return arrays

    def under(self, prefix: str) -> "Checkpoint":
        """For the steps of one of several fits."""
        return _Prefixed(self, prefix)


@dataclass(frozen=True)
class _Prefixed(Checkpoint):
    inner: Checkpoint
    prefix: str

    def load(self, step: str) -> Arrays | None:
        return self.inner.load(f"{self.prefix}-{step}")

    def save(self, step: str, arrays: Arrays) -> None:
        self.inner.save(f"{self.prefix}-{step}", arrays)


NO_CHECKPOINT = Checkpoint()


def step_name(activity: str, *inputs: Any) -> str:
    """A name that changes with any of the arrays that a step depends on."""
    digest = hashlib.sha256()
    for array in map(np.asarray, inputs):
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return f"{activity}-{digest.hexdigest()[:16]}"


@dataclass
class _Counter:
    passes: int = 0
    steps: int = 0


@dataclass(frozen=True, eq=False)
class Passes:
    """Call it with a function of a block to make one pass. `Graphs.passes` makes these."""

    source: Source
    spans: Sequence[tuple[int, int]]
    n_vertices: int
    directed: bool
    sparse: bool
    nbytes: int  # of all the prepared blocks
    runner: Runner
    prepare: Callable[[Block], Any] | None = None  # applied to each block as it is loaded
    keep: bool = True  # whether to hold the prepared blocks between passes, if they fit
    checkpoint: Checkpoint = NO_CHECKPOINT
    activity: str = "pass"  # for reports of progress
    split: bool = False  # whether blocks are pieces, which suits only what adds up over edges
    _counter: _Counter = field(default_factory=_Counter)

    @property
    def n_graphs(self) -> int:
        return self.spans[-1][1]

    @property
    def vector_length(self) -> int:
        """Of a component, which for directed graphs is stacked."""
        return self.n_vertices * (1 + self.directed)

    @property
    def count(self) -> int:
        """The passes so far, with those of everything that `over` gave."""
        return self._counter.passes

    def __call__(self, function: Callable[..., R], *by_graph: np.ndarray) -> R:
        """Combine `function(block, *rows)`, where `rows` are the block's part of `by_graph`."""
        self._counter.passes += 1
        spans = [span for span, _ in self._blocks]
        arguments = [tuple(rows[start:stop] for rows in by_graph) for start, stop in spans]
        result = self._map_reduce(function, arguments, f"{self.activity} {self.count}")
        if not self.split:
            return result
        return add_rows(result, np.concatenate([np.arange(*span) for span in spans]))

    def in_pieces(self) -> "Passes":
        """These passes over pieces of the blocks, if the source has any. A graph's rows add up."""
        return replace(self, split=True) if isinstance(self.source, DivisibleSource) else self

    def over(
        self, prepare: Callable[[Block], Any] | None, keep: bool = True, nbytes: int | None = None
    ) -> "Passes":
        """Passes over the same graphs prepared in another way, and counted with these."""
        return replace(self, prepare=prepare, keep=keep, nbytes=nbytes or self.nbytes)

    def part(self, positions: np.ndarray) -> "Passes":
        """Passes over only the graphs at these ascending positions. They are not counted."""
        size = min(self.spans[0][1], -(-len(positions) // 2))
        return replace(
            self,
            source=partial(_runs_source, self.source, positions),
            spans=list(pairwise([*range(0, len(positions), size), len(positions)])),
            nbytes=self.nbytes * len(positions) // self.n_graphs,
            checkpoint=NO_CHECKPOINT,
            activity="sample's pass",
            split=False,
            _counter=_Counter(),
        )

    def step(self, kind: type[R], compute: Callable[[], R]) -> R:
        """The next step of a fit, which gives a NamedTuple. A run that resumes repeats none."""

        def arrays() -> Arrays:
            return {name: value for name, value, _ in flatten(compute())} | {"passes": self.count}

        self._counter.steps += 1
        saved = self.checkpoint.remember(f"{self._counter.steps}-{kind.__name__}", arrays)
        self._counter.passes = int(saved["passes"])
        plain = {k: v if np.ndim(v) else np.asarray(v).item() for k, v in saved.items()}
        return unflatten(kind, plain)

    @cached_property
    def _blocks(self) -> list[tuple[tuple[int, int], Load]]:
        """Each one's span of graphs, and its load."""
        if self.split and isinstance(source := self.source, DivisibleSource):
            return [(span, load) for span in self.spans for load in source.pieces(*span)]
        return [(span, self.source(*span)) for span in self.spans]

    @cached_property
    def _map_reduce(self) -> MapReduce:
        loads = [load for _, load in self._blocks]
        if self.prepare:
            loads = [partial(load_then, load, self.prepare) for load in loads]
        return self.runner.map_reduce(loads, self.nbytes, self.keep)


def then(source: Source, function: Callable, *span: int, by_graph: Sequence = ()) -> Load:
    """The load of a span, followed by `function(block, *rows)`."""
    return partial(load_then, source(*span), function, [rows[slice(*span)] for rows in by_graph])


def _runs_source(source: Source, positions: np.ndarray, start: int, stop: int) -> Load:
    wanted = positions[start:stop]
    runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > _LONGEST_GAP) + 1)
    loads = [(source(int(run[0]), int(run[-1]) + 1), run - run[0]) for run in runs]
    return partial(load_runs, loads)


def load_runs(runs: list[tuple[Load, np.ndarray]]) -> Block:
    """One block, of the graphs at some ascending positions in what each load gives."""
    blocks = ((load(), positions) for load, positions in runs)
    return concatenate([each if len(each) == len(at) else each.take(at) for each, at in blocks])


def load_then(load: Load, function: Callable, rows: Sequence = ()) -> Any:
    return function(load(), *rows)
