"""What a method is given: one graph to predict, and before that all graphs to learn from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from jointembed.analyses.links.methods.prediction import Unpredictable
from jointembed.analyses.links.splits.split import Split, keys_of
from jointembed.analyses.links.splits.training import Training
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.settings import Settings

T = TypeVar("T")


class MethodSettings(NamedTuple):
    """Those of the `LinkSettings` that methods read. That class imports the table of methods."""

    seed: int
    top: int
    device: str
    loss: str
    vertex_biases: bool
    l1: float
    l2: float
    positive_weight: float
    learning_rate: float
    tolerance: float
    checked_epochs: list[int]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(*(getattr(settings, name) for name in cls._fields))


@dataclass(frozen=True, eq=False)
class MethodInput:
    """What a method's `predict` is given."""

    training: Training  # the graph, with its held-out pairs hidden
    rank: int  # 0 for a method that has none
    settings: MethodSettings
    large_sparse: bool = False  # if so, its matrices are sparse, and non-edges are sampled
    learnt: Any = None  # this graph's item of what the method's `learn` gave


@dataclass(frozen=True, eq=False)
class TrainingGraphs:
    """What a method's `learn` is given: the whole collection, under one split."""

    unsplit: Graphs  # with the held-out pairs, which a method may read only through `split`
    split: Split
    settings: MethodSettings
    checkpoint: Checkpoint
    _computed: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.unsplit)

    @cached_property
    def keys(self) -> np.ndarray:
        return keys_of(self.unsplit.ids)

    @cached_property
    def hidden(self) -> Graphs:
        """The graphs, each with its own held-out pairs hidden."""
        return self.split.hidden(self.unsplit, self.keys)

    def inner(self, number: int) -> "TrainingGraphs":
        """The same graphs with further pairs hidden, on which a method can validate."""
        name = f"inner-{number}"
        split, checkpoint = self.split.inner(number), self.checkpoint.under(name)
        return self.once(
            name, lambda: TrainingGraphs(self.unsplit, split, self.settings, checkpoint)
        )

    def once(self, name: str, compute: Callable[[], T]) -> T:
        """Compute something only once, however many methods and ranks ask for it."""
        if name not in self._computed:
            self._computed[name] = compute()
        return self._computed[name]

    def remember(self, name: str, fit: Callable[[], Arrays]) -> Arrays:
        """As `once`, for a slow fit that a resumed job should not repeat, even if it failed."""

        def arrays_or_reason() -> Arrays:
            try:
                return fit()
            except Unpredictable as error:
                return {"reason": np.array(str(error))}

        arrays = self.once(name, lambda: self.checkpoint.remember(name, arrays_or_reason))
        if "reason" in arrays:
            raise Unpredictable(str(arrays["reason"]))
        return arrays
