"""What a call will do: which methods run, on what form of the graphs, and in which batches."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from jointembed.analyses.links.evaluation.recording import RecordLayout
from jointembed.analyses.links.methods.table import METHODS, Method
from jointembed.analyses.links.settings import LinkSettings, why_missing
from jointembed.errors import InputError, listing
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.observations import MOST_FULL_VERTICES
from jointembed.graphs.statistics import statistics
from jointembed.runner import Runner

# The most values in one variable. The whole result is held in memory, and so many take 512 MB.
MOST_KEPT_VALUES = 2**27

# These rough costs only size the tasks.
_SECONDS_PER_RUN = 1e-3  # however small the graph
_ENTRIES_PER_EDGE = 30  # an edge of a sparse graph costs as much as so many dense entries
# Larger tasks have less overhead. Smaller ones spread better over the workers, take less memory,
# and lose less when they are interrupted.
_TASK_SECONDS = {"cpu": 1.0, "cuda": 20.0}
_TASK_ENTRIES = {"cpu": 2**22, "cuda": 2**26}
_FEWEST_TASKS = 16


@dataclass(frozen=True, eq=False)
class LinkPlan:
    graphs: Graphs
    settings: LinkSettings  # with the methods that will run, by name
    left_out: str  # sentences on the methods that would have run if torch were installed
    # Of a forecast:
    period: int = 1  # the snapshots in the series' cycle, or 1 for none
    forecasts_weights: bool = False

    @classmethod
    def of(
        cls,
        graphs: Graphs,
        settings: LinkSettings,
        period: int = 1,
        forecasts_weights: bool = False,
    ) -> Self:
        """Settle the methods, and refuse what cannot be done before any work."""
        names, left_out = [], []
        for method in settings.wanted_methods:
            obstacle = _obstacle(method, graphs, settings, period)
            missing = why_missing(method)
            if obstacle and settings.names_its_methods:
                raise InputError(f"'{method.name}' {obstacle}. Leave it out of --methods.")
            if obstacle:
                continue
            if missing:
                left_out.append(missing)
            else:
                names.append(method.name)
        settled = settings.model_copy(update={"methods": tuple(names)})
        plan = cls(graphs, settled, " ".join(left_out), period, forecasts_weights)
        plan._check_sizes()
        plan._check_stored_weights()
        return plan

    @cached_property
    def layout(self) -> RecordLayout:
        return RecordLayout(self.settings, self.graphs.space, self.forecasts_weights)

    @property
    def large_sparse(self) -> bool:
        """Whether the graphs are too large to be made dense, so that non-edges are sampled."""
        return self.graphs.sparse and self.graphs.space.square_size > MOST_FULL_VERTICES

    @property
    def seconds(self) -> float:
        """About how long the whole comparison takes on one core."""
        n_tested_graphs = self.settings.forecast or len(self.graphs)
        return n_tested_graphs * self.settings.repeats * self._seconds_per_graph

    @property
    def batch_spans(self) -> list[tuple[int, int]]:
        """Where each batch starts and stops. Workers have no say, so any cluster can resume."""
        device = self.settings.device
        size = math.ceil(len(self.graphs) / _FEWEST_TASKS)
        # A task that is sent every graph's edges costs much, however few graphs it has.
        sends_much = self.large_sparse and any(
            run.method.learns_all_edges for run in self.layout.runs
        )
        if not sends_much:
            by_time = _TASK_SECONDS[device] / self._seconds_per_graph
            by_memory = _TASK_ENTRIES[device] / self._entries_per_graph
            size = min(size, math.ceil(by_time), math.ceil(by_memory))
        return replace(self.graphs, chunk_size=size).spans

    def prepared_graphs(self) -> Graphs:
        """The graphs without self-loops, in a form that does not depend on how they are stored."""
        graphs = self.graphs
        weights = WeightMap("raw" if self._keeps_weights else "binary")
        prepare = partial(_prepare_block, weights, self._needs_binary, self.large_sparse)
        n_edges = graphs.n_edges if self.large_sparse else None
        chunk_size = graphs_per_block(len(graphs), graphs.space, n_edges)
        return replace(graphs.transformed(prepare), n_edges=n_edges, chunk_size=chunk_size)

    def with_settled_weights(self, runner: Runner) -> Self:
        """For a split: with `auto` replaced by what it does here, which may take a pass."""
        if self.settings.weights != "auto":
            return self
        totals = statistics(self.graphs.on(runner))
        if {totals["min_weight"], totals["max_weight"]} <= {0, 1}:
            return self
        n_known = len(self.graphs) * self.graphs.space.n_pairs(loops=False) - totals["n_missing"]
        if totals["n_edges"] >= n_known and not self.settings.test:
            raise InputError(
                "Every pair has a weight, so these graphs have no absent edge to predict. Set the "
                "weak weights to 0, or predict the weights with `embed` and `score`."
            )
        return replace(self, settings=self.settings.model_copy(update={"weights": "binary"}))

    @property
    def _keeps_weights(self) -> bool:
        if self.settings.weights == "auto":
            return bool(self.settings.forecast)
        return self.settings.weights == "raw"

    @property
    def _needs_binary(self) -> bool:
        """A forecast takes any weight for an edge, and may learn from the weights too."""
        return self.settings.weights == "raw" and not self.settings.forecast

    @property
    def _entries_per_graph(self) -> int:
        """A graph's matrix entries, or as many as would cost the same as its edges."""
        if not self.large_sparse:
            return math.prod(self.graphs.space.shape)
        n_edges = (self.graphs.n_edges or 0) // len(self.graphs)
        return _ENTRIES_PER_EDGE * (n_edges + self.graphs.n_vertices)

    @property
    def _seconds_per_graph(self) -> float:
        return sum(
            _SECONDS_PER_RUN + run.method.seconds_per_entry * self._entries_per_graph
            for run in self.layout.runs
        )

    def _check_sizes(self) -> None:
        """Refuse too few vertices or snapshots, too high a rank, and too large a result."""
        n, settings = self.graphs.n_vertices, self.settings
        if n < 3:
            raise InputError(f"Link prediction needs at least three vertices, and there are {n}.")
        if settings.forecast and settings.forecast >= len(self.graphs):
            raise InputError(
                f"To forecast {settings.forecast:,} snapshots takes at least one more before them, "
                f"and there are {len(self.graphs):,}. Lower --forecast."
            )
        space = self.graphs.space
        if max(settings.rank_labels) > min(space.shape) and not settings.forecast:
            raise InputError(
                f"Rank {max(settings.rank_labels)} is too high for {space.size_in_words} vertices. "
                f"Use --ranks of {min(space.shape)} or less."
            )
        for variable in self.layout.details:
            size = math.prod(self.layout.shape(variable, len(self.graphs), settings.examples))
            if size > MOST_KEPT_VALUES:
                raise InputError(
                    f"'{variable.name}' would hold {size:,} values, and the limit is "
                    f"{MOST_KEPT_VALUES:,}. Keep less (--top, --embeddings, --curves), or use "
                    "fewer methods and ranks."
                )

    def _check_stored_weights(self) -> None:
        """A stored collection knows its extreme weights, unless those may be self-loops'."""
        attrs = self.graphs.attrs
        if self._needs_binary and self.graphs.path and not attrs.get("n_self_loops"):
            _require_binary(np.array([attrs.get("min_weight", 0), attrs.get("max_weight", 0)]))


def _obstacle(method: Method, graphs: Graphs, settings: LinkSettings, period: int) -> str | None:
    """If the method does not apply, why not, in words that follow its name."""
    if settings.forecast:
        if method.forecaster and method.forecaster.needs_cycle and period == 1:
            return "needs a cycle, and none was found or given with --period"
        if method.forecaster:
            return None
        forecasters = [other.name for other in METHODS.values() if other.forecaster]
        return f"cannot forecast (only {listing(forecasters)} can)"
    if not method.predict:
        return "needs --forecast"
    for need in method.needs:
        if not need.is_met(graphs):
            return f"needs {need.words}"
    return None


def _prepare_block(weights: WeightMap, needs_binary: bool, sparse: bool, block: Block) -> Block:
    block = weights.transform_block(block.without_self_loops())
    if needs_binary:
        _require_binary(block.weights)
    block = block.astype(np.float32)
    return block.to_sparse().only_edges() if sparse else block.to_dense()


def _require_binary(weights: np.ndarray) -> None:
    others = weights[(weights != 0) & (weights != 1) & ~np.isnan(weights)]
    if len(others):
        raise InputError(
            f"Only a forecast can predict weights, and these graphs have some like {others[0]:g}. "
            "Leave out --weights raw to count every nonzero weight as an edge."
        )
