"""A batch of flips as tasks: their signs, a pass for their effect graphs, and their statistics.

All three run on the workers, and only the statistics come back.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed import progress
from jointembed.analyses.associate import shapes
from jointembed.analyses.associate.effect_graphs import EffectGraphs, Mixes
from jointembed.analyses.associate.flipping import (
    N_BINS,
    Flipped,
    FlippedView,
    GlobalFlips,
    LocalFlips,
    TargetViews,
    edge_bins,
    ratio,
)
from jointembed.analyses.associate.pair_sets import ALL
from jointembed.design.targets import Target
from jointembed.graphs.passes import Arrays, Passes
from jointembed.graphs.tables import PairTables
from jointembed.graphs.whitening import entries_per_graph
from jointembed.runner import Shared, Task

# The numbers in the effect graphs whose statistics are taken together. More save calls, until they
# outgrow the processor's cache.
_ENTRIES_IN_CACHE = 2**20


class ViewAtWorkers(NamedTuple):
    """What tasks need to make a view's effect graphs."""

    passes: Passes
    views: Shared  # gives the `TargetViews`
    n_effect_graphs: int  # of all targets and flips

    def mixes(self, target: str, numbers: range) -> Task:
        """A pass, for the data and then these flips."""
        mixing = Task(_mixing, self.views, target, numbers)
        # A worker either sends its part of every effect graph, or is sent every graph once.
        if self.passes.n_graphs < self.n_effect_graphs and (held := self.passes.within_task()):
            return Task(_mixes_here, self.views, mixing, held)
        positions = np.arange(self.passes.n_graphs)
        return self.passes.later(_mixes, positions, given=[self.views, mixing])


def batch_of_flips(
    target: str,
    numbers: range,
    plain: ViewAtWorkers | None,
    wide: ViewAtWorkers,
    with_component: bool,
) -> Task:
    """A task that gives `Flipped.to_arrays`. Without a `plain` view, it has only `GlobalFlips`.

    Flips count from 1. Every batch makes the data's effect graph too, and the first one keeps it.
    """
    of_wide = wide.views, wide.mixes(target, numbers)
    if plain is None:
        return Task(_global_statistics, target, numbers, *of_wide)
    of_plain = () if plain is wide else (plain.views, plain.mixes(target, numbers))
    return Task(_all_statistics, target, numbers, with_component, *of_wide, *of_plain)


def _with_the_data(view: FlippedView, numbers: range) -> np.ndarray:
    """(graph, (1 + flip) × contrast): the target's residuals."""
    return np.hstack([view.unflipped, view.flipped(view.flips.signs(numbers))])


def _mixing(views: TargetViews, target: str, numbers: range) -> np.ndarray:
    view = views.of(target)
    return view.mixing(_with_the_data(view, numbers))


def _mixes(
    views: TargetViews, mixing: np.ndarray, tables: PairTables, positions: np.ndarray
) -> Mixes:
    return views.graphs.mixes(mixing, tables, positions)


def _mixes_here(views: TargetViews, mixing: np.ndarray, passes: Passes) -> Mixes:
    return passes(partial(_mixes, views, mixing), np.arange(passes.n_graphs))


class _Batch:
    """The effect graphs of some flips in one view, and their sums of squares."""

    def __init__(self, target: str, numbers: range, views: TargetViews, mixes: Mixes) -> None:
        view = views.of(target)
        graphs, n_contrasts = view.graphs, len(view.target.contrasts)
        effects = graphs.in_standard_units(mixes).reshape(-1, n_contrasts, len(graphs.pairs))
        is_first = numbers.start == 1
        self.view, self.observed = view, effects[0]
        self.effects = effects if is_first else effects[1:]  # (flip, contrast, pair)
        self.flipped = _with_the_data(view, numbers)[:, 0 if is_first else n_contrasts :]
        self.kept_observed = self.observed if is_first else self.observed[:0]
        self.squares, self.whitened = self.in_parts(partial(_squares, graphs))

    def in_parts(self, function: Callable[[np.ndarray], tuple]) -> list[np.ndarray]:
        """Each of the function's results, for a few flips' effect graphs at a time."""
        entries = entries_per_graph(self.view.graphs.pairs) * self.effects.shape[1]
        size = max(1, _ENTRIES_IN_CACHE // entries)
        parts = []
        for start in range(0, len(self.effects), size):
            progress.report("flips", start, len(self.effects))
            parts.append(function(self.effects[start : start + size]))
        progress.report("flips", len(self.effects), len(self.effects))
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def global_flips(self) -> GlobalFlips:
        overlap = self.effects.reshape(len(self.effects), -1) @ self.observed.ravel()
        return self.view.global_flips(
            self.flipped, self.squares[:, ALL], self.whitened[:, ALL], overlap
        )


def _global_statistics(target: str, numbers: range, views: TargetViews, mixes: Mixes) -> Arrays:
    return Flipped(_Batch(target, numbers, views, mixes).global_flips(), None).to_arrays()


def _all_statistics(
    name: str,
    numbers: range,
    with_component: bool,
    views: TargetViews,
    mixes: Mixes,
    *of_plain: Any,
) -> Arrays:
    """`of_plain` is the plain view and its mixes, if that is not the wide one."""
    wide = _Batch(name, numbers, views, mixes)
    plain = _Batch(name, numbers, *of_plain) if of_plain else wide
    component = np.zeros(len(wide.effects))
    if with_component:
        [component] = wide.in_parts(lambda part: (shapes.largest_components(views.graphs, part),))
    graphs, target = plain.view.graphs, plain.view.target
    edge, cluster, sums, edge_counts = plain.in_parts(partial(_of_places, graphs, target))
    local = LocalFlips(
        component=component,
        edge=edge,
        cluster=cluster,
        sums=sums,
        squares=ratio(plain.squares, plain.view.noise(plain.flipped, graphs.squares.by_set)),
        whitened=ratio(plain.whitened, plain.view.noise(plain.flipped, graphs.squares.whitened)),
        alignment=plain.view.alignments(plain.flipped),
        edge_counts=edge_counts.sum(axis=0, keepdims=True),
        observed=plain.kept_observed,
        wide_observed=wide.kept_observed,
    )
    return Flipped(wide.global_flips(), local).to_arrays()


def _squares(graphs: EffectGraphs, effects: np.ndarray) -> tuple[np.ndarray, ...]:
    """As `PairSets.squares`, summed over the contrasts of `effects` (flip, contrast, pair)."""
    n_flips, n_contrasts, n_pairs = effects.shape
    both = graphs.sets.squares(effects.reshape(-1, n_pairs), graphs.whiten)
    return tuple(squares.reshape(n_flips, n_contrasts, -1).sum(axis=1) for squares in both)


def _of_places(graphs: EffectGraphs, target: Target, effects: np.ndarray) -> tuple[np.ndarray, ...]:
    """`edge`, `cluster`, `sums` and `edge_counts`, for `effects` (flip, contrast, pair)."""
    n_flips, n_contrasts, n_pairs = effects.shape
    # The norm of a single contrast is its absolute value, which is quicker.
    sizes = np.abs(effects[:, 0]) if n_contrasts == 1 else np.linalg.norm(effects, axis=1)
    sums = graphs.sets.sums(effects.reshape(-1, n_pairs)).reshape(n_flips, n_contrasts, -1)
    return (
        sizes.max(axis=1),
        shapes.largest_clusters(graphs.pairs, sizes > shapes.cluster_threshold(target)),
        np.linalg.norm(sums, axis=1),
        np.bincount(edge_bins(target, sizes).ravel(), minlength=N_BINS)[None],
    )
