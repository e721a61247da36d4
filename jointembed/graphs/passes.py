"""Passes over a collection's blocks: run, counted, and saved so that a fit can resume.

A *pass* calls one function on every block, wherever the runner keeps it. The function returns a
`NamedTuple`, and `jointembed.reduction` combines the blocks' answers into one.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from jointembed.graphs import sources
from jointembed.graphs.blocks import Block
from jointembed.graphs.sources import DivisibleSource, Source
from jointembed.graphs.space import PairSpace
from jointembed.reduction import R, add_rows, flatten, unflatten
from jointembed.runner import Load, LocalRunner, MapReduce, Runner, Task

Arrays = dict[str, Any]


class Checkpoint:
    """Named steps whose results outlive a run. This one forgets; `store` has one that does not."""

    def load(self, step: str) -> Arrays | None:
        return None

    def save(self, step: str, arrays: Arrays) -> None:
        pass

    def remember(self, step: str, compute: Callable[[], Arrays]) -> Arrays:
        """The step's saved arrays. If there are none, they are computed and saved."""
        arrays = self.load(step)
        if arrays is None:
            arrays = compute()
            self.save(step, arrays)
        return arrays

    def compute(
        self,
        runner: Runner,
        steps: Sequence[str | None],
        task_at: Callable[[int], Task],
        activity: str,
    ) -> list[Any]:
        """The arrays of each of the `steps`. For one that is not saved, `task_at(position)` runs.

        Each is saved as soon as it is done, in whatever order that happens. A step without a name
        is not saved, and may give anything.
        """
        results = [self.load(step) if step else None for step in steps]
        wanted = [position for position, arrays in enumerate(results) if arrays is None]
        for number, arrays in runner.compute(map(task_at, wanted), len(wanted), activity):
            results[wanted[number]] = arrays
            if step := steps[wanted[number]]:
                self.save(step, arrays)
        return results

    def under(self, prefix: str) -> "Checkpoint":
        """A checkpoint for one of several fits, whose steps would otherwise share their names."""
        return _PrefixedCheckpoint(self, prefix)


@dataclass(frozen=True)
class _PrefixedCheckpoint(Checkpoint):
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
        # The bytes of an array of objects are addresses, which differ from run to run.
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return f"{activity}-{digest.hexdigest()[:16]}"


@dataclass
class _Counter:
    passes: int = 0
    steps: int = 0


class _BlockLoad(NamedTuple):
    """How to load a block or a piece, which has the graphs from `start` up to `stop`."""

    start: int
    stop: int
    load: Load


@dataclass(frozen=True, eq=False)
class Passes:
    """Call it with a function of a block to make one pass. `Graphs.passes` makes these."""

    source: Source
    spans: Sequence[tuple[int, int]]  # the start and stop of each block
    space: PairSpace
    sparse: bool
    nbytes: int  # of all the prepared blocks
    runner: Runner
    prepare: Callable[[Block], Any] | None = None  # applied to each block as it is loaded
    keep: bool = True  # whether to hold the prepared blocks between passes, if they fit
    checkpoint: Checkpoint = NO_CHECKPOINT
    activity: str = "pass"  # for reports of progress
    of_pieces: bool = False  # whether blocks are pieces; only sums over edges suit that
    _counter: _Counter = field(default_factory=_Counter)

    @property
    def n_graphs(self) -> int:
        return self.spans[-1][1]

    @property
    def count(self) -> int:
        """How many passes have been made, with those of every `Passes` that `over` gave."""
        return self._counter.passes

    def __call__(self, function: Callable[..., R], *by_graph: np.ndarray) -> R:
        """Combine `function(block, *rows)`, where `rows` are the block's part of `by_graph`."""
        self._counter.passes += 1
        arguments = []
        for start, stop, _ in self._blocks:
            arguments.append(tuple(array[start:stop] for array in by_graph))
        result = self._map_reduce(function, arguments, f"{self.activity} {self.count}")
        if not self.of_pieces:
            return result
        # Each piece gave a row for each of its graphs, so several rows belong to one graph.
        graph_of_row = np.concatenate([np.arange(start, stop) for start, stop, _ in self._blocks])
        return add_rows(result, graph_of_row)

    def later(
        self,
        function: Callable[..., R],
        *by_graph: np.ndarray,
        given: Sequence[Any] = (),
        among: range | None = None,
    ) -> Task:
        """A task that makes a pass of `function(*given, block, *rows)`, for other tasks to use.

        What is `given` may be tasks. With `among`, only the blocks with those graphs are read.
        """
        assert not self.of_pieces
        among = among or range(self.n_graphs)
        arguments = {}
        for index, (start, stop) in enumerate(self.spans):
            if start < among.stop and stop > among.start:
                arguments[index] = tuple(array[start:stop] for array in by_graph)
        return self._map_reduce.later(function, arguments, given)

    @property
    def holds_blocks(self) -> bool:
        """If not, every pass reads and prepares them again."""
        return self._map_reduce.holds_blocks

    def within_task(self) -> Task | None:
        """A task that gives these passes to another task, which then makes them all by itself.

        It is None if one worker could not hold all the prepared blocks.
        """
        blocks = self._map_reduce.all_blocks()
        if blocks is None:
            return None
        return Task(_passes_in_memory, blocks, self.spans, self.space, self.sparse, self.nbytes)

    def in_pieces(self) -> "Passes":
        """These passes over pieces of the blocks, if the source has any. A graph's rows add up."""
        return replace(self, of_pieces=True) if isinstance(self.source, DivisibleSource) else self

    def over(
        self, prepare: Callable[[Block], Any] | None, keep: bool = True, nbytes: int | None = None
    ) -> "Passes":
        """Passes over the same graphs prepared in another way, and counted with these."""
        return replace(self, prepare=prepare, keep=keep, nbytes=nbytes or self.nbytes)

    def part(self, positions: np.ndarray) -> "Passes":
        """Passes over only the graphs at these ascending positions. They are not counted."""
        usual_size = self.spans[0][1]
        size = min(usual_size, math.ceil(len(positions) / 2))  # two blocks can use two cores
        return replace(
            self,
            source=sources.sampled(self.source, positions),
            spans=list(pairwise([*range(0, len(positions), size), len(positions)])),
            nbytes=self.nbytes * len(positions) // self.n_graphs,
            checkpoint=NO_CHECKPOINT,
            activity="sample's pass",
            of_pieces=False,
            _counter=_Counter(),
        )

    def step(self, kind: type[R], compute: Callable[[], R]) -> R:
        """Take the next step of a fit, in which `compute` gives a NamedTuple of this `kind`.

        The answer is saved under the step's number, so a run that resumes repeats no step.
        """

        def compute_arrays() -> Arrays:
            arrays = {field.name: field.value for field in flatten(compute())}
            return arrays | {"passes": self.count}

        self._counter.steps += 1
        saved = self.checkpoint.remember(f"{self._counter.steps}-{kind.__name__}", compute_arrays)
        self._counter.passes = int(saved["passes"])
        return unflatten(kind, {name: _unwrapped(value) for name, value in saved.items()})

    @cached_property
    def _blocks(self) -> list[_BlockLoad]:
        blocks = []
        for start, stop in self.spans:
            if self.of_pieces and isinstance(self.source, DivisibleSource):
                loads = self.source.pieces(start, stop)
            else:
                loads = [self.source(start, stop)]
            blocks += [_BlockLoad(start, stop, load) for load in loads]
        return blocks

    @cached_property
    def _map_reduce(self) -> MapReduce:
        loads = [block.load for block in self._blocks]
        if self.prepare:
            loads = [partial(sources.load_then, load, self.prepare) for load in loads]
        return self.runner.map_reduce(loads, self.nbytes, self.keep)


def _passes_in_memory(
    blocks: list[Any], spans: Sequence[tuple[int, int]], space: PairSpace, sparse: bool, nbytes: int
) -> Passes:
    source = partial(_load_from_memory, dict(zip(spans, blocks, strict=True)))
    return Passes(source, spans, space, sparse, nbytes, LocalRunner(), keep=False)


def _load_from_memory(blocks: dict[tuple[int, int], Any], start: int, stop: int) -> Load:
    return partial(blocks.get, (start, stop))


def _unwrapped(value: Any) -> Any:
    """A saved number comes back as an array without dimensions, and is made a number again."""
    return value if np.ndim(value) > 0 else np.asarray(value).item()
