"""A comparison as a whole: what is asked and kept, whether it can be done, and its batches."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, get_args

import numpy as np

from jointembed.analyses.links.settings import (
    DEFAULT_METHODS,
    FORECAST_METHODS,
    LinkSettings,
    Method,
)
from jointembed.analyses.links.trial import BIN_EDGES, MOST_SHOWN, SINGULAR_VALUES
from jointembed.errors import InputError, listing
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.observations import MOST_DENSE_VERTICES
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.passes import Arrays
from jointembed.verbs import FORECAST_METRICS, METRICS

_RUN = ("graph", "method", "rank")
_EXAMPLE_RUN = ("example", "method", "rank")
_SQUARE = ("shown_row", "shown_col")
MOST_KEPT_VALUES = 2**27
_NEED_OTHERS = ("mean", "joint")

# Rough costs of one run, used only to size the tasks.
_RUN_SECONDS = 1e-3
_SECONDS_PER_ENTRY = {"svd": 1e-7, "nmf": 3e-7, "sgd": 5e-7, "bernoulli": 2e-6, "stack": 5e-6}
_ENTRIES_PER_EDGE = 30
_TASK_SECONDS = {"cpu": 1.0, "cuda": 20.0}
_TASK_ENTRIES = {"cpu": 2**22, "cuda": 2**26}
_FEWEST_TASKS = 16


class Variable(NamedTuple):
    dims: tuple[str, ...]
    blank: Any = np.float32("nan")  # where there is nothing to record; it gives the type too


_COUNTS = "test_pairs", "test_edges", "ranked_edges"
# Recorded for the first repeat, under the setting that asks for them.
_DETAILS = {
    "top": {
        "top_source": Variable((*_RUN, "place"), np.int32(-1)),
        "top_target": Variable((*_RUN, "place"), np.int32(-1)),
        "top_score": Variable((*_RUN, "place")),
        "top_is_new": Variable((*_RUN, "place"), False),
    },
    "embeddings": {"vertex_embedding": Variable((*_RUN, "vertex", "dimension"))},
    "curves": {"training_loss": Variable(("graph", "rank", "epoch"))},
    "examples": {
        "example_vertex": Variable(("example", "shown_row"), 0),
        "example_input": Variable(("example", *_SQUARE)),
        "example_tested": Variable(("example", *_SQUARE), False),
        "example_singular_values": Variable(("example", "order")),
        "example_scores": Variable((*_EXAMPLE_RUN, *_SQUARE)),
        "example_histogram": Variable((*_EXAMPLE_RUN, "is_edge", "score"), 0),
        "example_embedding": Variable((*_EXAMPLE_RUN, "shown_row", "dimension")),
        "example_training_loss": Variable(("example", "rank", "epoch")),
    },
}


@dataclass(frozen=True)
class Variables:
    """The arrays that a comparison fills in, declared once for the workers and the result."""

    settings: LinkSettings
    n_vertices: int
    directed: bool

    @property
    def metrics(self) -> tuple[str, ...]:
        return METRICS + FORECAST_METRICS * bool(self.settings.forecast)

    @property
    def outcomes(self) -> dict[str, Variable]:
        """Those that are recorded for every repeat."""
        return {
            **dict.fromkeys(self.metrics, Variable(_RUN, np.nan)),
            "reason": Variable(_RUN, np.array("", object)),
            **dict.fromkeys(_COUNTS, Variable(("graph",), 0)),
        }

    @cached_property
    def details(self) -> dict[str, Variable]:
        asked = (group for option, group in _DETAILS.items() if getattr(self.settings, option))
        return {
            name: variable
            for group in asked
            for name, variable in group.items()
            if "epoch" not in variable.dims or "sgd" in self.settings.methods
            if name != "top_is_new" or self.settings.forecast
        }

    @cached_property
    def coords(self) -> dict[str, np.ndarray]:
        settings, n = self.settings, self.n_vertices
        return {
            "method": np.array(settings.methods, object),
            "rank": np.array(settings.ranks),
            "place": np.arange(min(settings.top, n_pairs(n, self.directed, loops=False))) + 1,
            "dimension": np.arange(max(settings.ranks)) + 1,
            "epoch": np.array(settings.checked_epochs),
            "order": np.arange(min(SINGULAR_VALUES, n)) + 1,
            "is_edge": np.array([0, 1]),
            "score": (BIN_EDGES[:-1] + BIN_EDGES[1:]) / 2,
        }

    def blank(self, variables: dict[str, Variable], graphs: int, examples: int) -> Arrays:
        return {
            name: np.full(self.shape(variable, graphs, examples), variable.blank)
            for name, variable in variables.items()
        }

    def joined(self, parts: list[Arrays]) -> Arrays:
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def shape(self, variable: Variable, graphs: int, examples: int) -> tuple[int, ...]:
        sizes = {"graph": graphs, "example": examples, "vertex": self.n_vertices}
        sizes |= dict.fromkeys(_SQUARE, min(self.n_vertices, MOST_SHOWN))
        sizes |= {dim: len(values) for dim, values in self.coords.items()}
        return tuple(sizes[dim] for dim in variable.dims)


@dataclass(frozen=True, eq=False)
class Study:
    graphs: Graphs
    settings: LinkSettings

    @classmethod
    def of(cls, graphs: Graphs, settings: LinkSettings) -> "Study":
        """Settle the methods, and refuse what cannot be done before any work."""
        obstacles = _obstacles(graphs, settings)
        methods = settings.methods
        if not methods or "all" in methods:
            offered = get_args(Method) if methods else DEFAULT_METHODS
            offered = FORECAST_METHODS if settings.forecast else offered
            methods = tuple(method for method in offered if method not in obstacles)
        for method in methods:
            if method in obstacles:
                raise InputError(f"'{method}' {obstacles[method]}. Leave it out of --methods.")
        study = cls(graphs, settings.model_copy(update={"methods": methods}))
        study._check_sizes()
        if study._needs_binary and graphs.path and not graphs.attrs.get("n_self_loops"):
            _require_binary(np.array([graphs.attrs.get(f"{k}_weight", 0) for k in ("min", "max")]))
        return study

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.settings, self.graphs.n_vertices, self.graphs.directed)

    @property
    def sampled(self) -> bool:
        return self.graphs.sparse and self.graphs.n_vertices > MOST_DENSE_VERTICES

    @property
    def seconds(self) -> float:
        """About how long the whole comparison takes on one core."""
        return (
            (self.settings.forecast or len(self.graphs))
            * self.settings.repeats
            * self._graph_seconds
        )

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each batch's graphs. Workers have no say in this, so any cluster can resume a run."""
        device, fair_share = self.settings.device, math.ceil(len(self.graphs) / _FEWEST_TASKS)
        room = min(
            _TASK_SECONDS[device] / self._graph_seconds, _TASK_ENTRIES[device] / self._entries
        )
        size = min(math.ceil(room), fair_share)
        if self.sampled and {*_NEED_OTHERS, "stack"}.intersection(self.settings.methods):
            size = fair_share  # few tasks, since each is sent the union of all the graphs' edges
        return replace(self.graphs, chunk_size=size).spans

    def binary_graphs(self) -> Graphs:
        """The graphs without self-loops, in a form that does not depend on how they are stored."""
        graphs = self.graphs
        n_edges = graphs.n_edges if self.sampled else None
        return replace(
            graphs.transformed(
                partial(_binary, self.settings.weights, self._needs_binary, self.sampled)
            ),
            n_edges=n_edges,
            chunk_size=graphs_per_block(len(graphs), graphs.space, n_edges),
        )

    @property
    def _needs_binary(self) -> bool:
        """A forecast takes any weight for an edge, and `stack` learns from the weights too."""
        return self.settings.weights == "raw" and not self.settings.forecast

    @property
    def _entries(self) -> int:
        """A graph's matrix entries, or as many as would cost the same as its edges."""
        n, edges = self.graphs.n_vertices, (self.graphs.n_edges or 0) // len(self.graphs)
        return _ENTRIES_PER_EDGE * (edges + n) if self.sampled else n * n

    @property
    def _graph_seconds(self) -> float:
        settings = self.settings
        return sum(
            (_RUN_SECONDS + _SECONDS_PER_ENTRY.get(method, 3e-8) * self._entries)
            * (len(settings.ranks) if settings.has_rank(method) else 1)
            for method in settings.methods
        )

    def _check_sizes(self) -> None:
        n, settings = self.graphs.n_vertices, self.settings
        if n < 3:
            raise InputError(f"Link prediction needs at least three vertices, and there are {n}.")
        if (settings.forecast or 0) >= len(self.graphs):
            raise InputError(
                f"To forecast {settings.forecast:,} snapshots takes at least one more before them, "
                f"and there are {len(self.graphs):,}. Lower --forecast."
            )
        if max(settings.ranks) > n and not settings.forecast:
            raise InputError(
                f"Rank {max(settings.ranks)} is too high for {n} vertices. "
                f"Use --ranks of {n} or less."
            )
        for name, variable in self.variables.details.items():
            count = math.prod(self.variables.shape(variable, len(self.graphs), settings.examples))
            if count > MOST_KEPT_VALUES:
                raise InputError(
                    f"'{name}' would hold {count:,} values, and the limit is {MOST_KEPT_VALUES:,}. "
                    "Keep less (--top, --embeddings, --curves), or use fewer methods and ranks."
                )


def _obstacles(graphs: Graphs, settings: LinkSettings) -> dict[str, str]:
    """The methods that do not apply to these graphs, and why."""
    if settings.forecast:
        others = (method for method in get_args(Method) if method not in FORECAST_METHODS)
        return dict.fromkeys(others, f"cannot forecast (only {listing(FORECAST_METHODS)} can)")
    obstacles = dict.fromkeys(("last", "decay"), "needs --forecast")
    if len(graphs) < 2:
        obstacles |= dict.fromkeys(_NEED_OTHERS, "needs at least two graphs")
    if graphs.directed:
        obstacles["sgd"] = (
            "needs undirected graphs, and `bernoulli` does the same for directed ones"
        )
    if {"true_probabilities", "true_loadings"}.isdisjoint(graphs.truth):
        obstacles["truth"] = "needs simulated graphs, whose true probabilities are known"
    return obstacles


def _binary(weights: str, checked: bool, sparse: bool, block: Block) -> Block:
    block = WeightMap(weights).transform_block(block.without_self_loops())
    if checked:
        _require_binary(block.weights)
    block = block.astype(np.float32)
    if not sparse:
        return block.to_dense()
    return block.to_sparse().only_edges()


def _require_binary(weights: np.ndarray) -> None:
    others = weights[(weights != 0) & (weights != 1) & ~np.isnan(weights)]
    if len(others):
        raise InputError(
            f"Link prediction needs unweighted graphs, and these have weights like {others[0]:g}. "
            "Add --weights binary to count every nonzero weight as an edge."
        )
