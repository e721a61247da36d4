"""The effect graphs of one target and of all its flips, and the statistics that are kept of them.

There are two views of the weights, which may be the same: a `Weighting`'s plain and wide ones.
Whatever names a place is read from the plain view, in which a pair depends on no other.

A sum of T² over a set of pairs is divided by what the graphs' noise alone would add to it. What is
left is Chen and Qin's U-statistic, and a noisier group does not raise it.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from jointembed.analyses.associate import shapes
from jointembed.analyses.associate.effect_graphs import EffectGraphs
from jointembed.analyses.associate.pair_sets import ALL
from jointembed.cluster.resources import usable_cores
from jointembed.design.flips import Flips, resample_several
from jointembed.design.noise import Noise
from jointembed.design.study import Design
from jointembed.design.targets import Target
from jointembed.errors import InputError
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.graphs.whitening import entries_per_graph
from jointembed.runner import LocalRunner

# The numbers in the effect graphs whose statistics are taken together. More save calls, until they
# outgrow the processor's cache.
_ENTRIES_IN_CACHE = 2**20
# The driver holds about five numbers for each set in each flip, and four for each in each graph.
# In single precision, this many of either take 5 GB.
_MOST_SET_ROWS = 2**28
# All flips' edge statistics are counted in bins, of which so many lie below the clusters'
# threshold. Finer bins give q-values that are a little smaller.
_BINS_BELOW_THRESHOLD = 256
_BINS = 2048


class Flipped(NamedTuple):
    """Each of these has a row for the data, and then one for each flip."""

    # Of the plain view:
    edge: np.ndarray  # the largest entry of T
    cluster: np.ndarray
    sums: np.ndarray  # (1 + flip, set), in size
    squares: np.ndarray  # (1 + flip, set), over their noise
    whitened: np.ndarray  # the same, as `PairSets.squares` whitens them
    alignment: np.ndarray  # as `FlippedView.alignments` gives them
    edge_counts: np.ndarray  # (batch, bin): how many entries fell in each of `edge_bins`
    # Of the wide view, for the set of all pairs:
    component: np.ndarray
    wide_squares: np.ndarray
    wide_whitened: np.ndarray
    wide_alignment: np.ndarray
    overlap: np.ndarray  # the inner product of T with the data's
    own_overlap: np.ndarray  # the part of that which is each unit's noise with itself


def edge_bins(target: Target, sizes: np.ndarray) -> np.ndarray:
    bins = sizes * np.float32(_BINS_BELOW_THRESHOLD / shapes.cluster_threshold(target))
    return np.minimum(bins, _BINS - 1).astype(np.intp)


@dataclass(frozen=True, eq=False)
class FlippedView:
    """One target's flips, in one view."""

    graphs: EffectGraphs
    design: Design
    target: Target

    @cached_property
    def flips(self) -> Flips:
        return self.design.flips(self.target, self.graphs.lengths)

    def flipped(self, signs: np.ndarray) -> np.ndarray:
        """(graph, flip × contrast): the target's residuals after each flip."""
        return self.flips.flipped(self._residuals, signs).reshape(len(self.design), -1)

    def effect_graphs(self, flipped: np.ndarray) -> np.ndarray:
        """One pass: (flip, contrast, pair), with entries that are about z-scores."""
        effects = self.graphs(self.flips.on_graphs(flipped) * self._scale)
        return effects.reshape(-1, len(self.target.contrasts), len(self.graphs.pairs))

    def noise(self, flipped: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """(flip, set): what noise alone adds to T², given each graph's `squares` (graph, set)."""
        return self._unscaled_noise(flipped, squares) * self._scale**2

    def own_overlaps(self, flipped: np.ndarray) -> np.ndarray:
        """(flip,): what noise alone adds to the inner product of a flip's T with the data's.

        A flip cuts the units in two. With A and B the halves' parts of T, the data have A + B and
        the flip A − B. So their inner product is A² − B².
        """
        unflipped = np.tile(self.unflipped, flipped.shape[1] // len(self.target.contrasts))
        squares = self.graphs.squares.by_set[:, ALL]
        kept, turned = (unflipped + flipped) / 2, (unflipped - flipped) / 2
        return self.noise(kept, squares) - self.noise(turned, squares)

    def alignments(self, flipped: np.ndarray) -> np.ndarray:
        """(flip,): T for a pair that rises by 1 with each standard deviation of the target."""
        values = self.target.beyond(self.graphs.basis)
        spreads = np.sqrt((values**2).sum(axis=0) / (len(values) - self.graphs.basis.shape[1]))
        standard = values / np.where(spreads > 1e-9 * spreads.max(), spreads, np.inf)
        coefficients = self.flips.on_graphs(flipped).reshape(len(values), -1, values.shape[1])
        products = np.einsum("gfk,gk->fk", coefficients, standard) * self._scale
        weights = self.target.weights
        return products @ np.sqrt(weights) / weights.sum()

    @cached_property
    def unflipped(self) -> np.ndarray:
        return self.flipped(self.flips.signs(range(1)))

    @cached_property
    def observed(self) -> np.ndarray:
        """(contrast, pair): the effect graph of the data."""
        return self.effect_graphs(self.unflipped)[0]

    @cached_property
    def _residuals(self) -> np.ndarray:
        residuals = self.flips.residuals(self.target.beyond(self.graphs.basis))
        # A class that the covariates determine leaves only rounding, and becomes 0.
        lengths = np.linalg.norm(residuals, axis=0)
        lengths[lengths <= 1e-9 * lengths.max()] = np.inf
        return residuals * np.sqrt(self.target.weights) / lengths

    @cached_property
    def _scale(self) -> float:
        """Takes the entries to z-scores, which the clusters' threshold needs."""
        of_all_pairs = self.graphs.squares.by_set[:, [ALL]]
        noise = self._unscaled_noise(self.unflipped, of_all_pairs).item()
        return float(np.sqrt(self.target.weights.sum() * self.graphs.total_variance / (noise or 1)))

    def _unscaled_noise(self, flipped: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Σ_i c_i² × squares_i, times what the sketch shows of leverage and of shared noise."""
        weights = self.flips.on_graphs(flipped) ** 2
        if_independent = self._sketch_squares @ weights
        weights *= self._sketch_noise(flipped) / np.where(
            if_independent > 0, if_independent, np.inf
        )
        by_flip = weights.reshape(len(weights), -1, len(self.target.contrasts)).sum(axis=2)
        return by_flip.T.astype(np.float32) @ squares

    @cached_property
    def _sketch_noise(self) -> Noise:
        residuals = self.flips.residuals(self.graphs.squares.sketch.astype(float))
        return Noise(residuals, self.flips.basis, self.flips.units)

    @cached_property
    def _sketch_squares(self) -> np.ndarray:
        return (self.graphs.squares.sketch.astype(float) ** 2).sum(axis=1)


def flip(plain: FlippedView, wide: FlippedView, checkpoint: Checkpoint) -> Flipped:
    """Each pass makes a batch of effect graphs, whose statistics are taken in threads here."""
    target, pairs = plain.target, plain.graphs.pairs
    n_flips, n_contrasts = plain.design.settings.permutations, len(target.contrasts)
    flips_per_part = max(1, _ENTRIES_IN_CACHE // entries_per_graph(pairs) // n_contrasts)
    runner = plain.graphs.passes.passes.runner
    threads = runner if isinstance(runner, LocalRunner) else LocalRunner(usable_cores())

    def in_parts(function: partial[Arrays], effects: np.ndarray) -> Arrays:
        parts = np.split(effects, range(flips_per_part, len(effects), flips_per_part))
        found = list(threads.map(function, parts, f"testing {target.name}"))
        return {name: np.concatenate([each[name] for each in found]) for name in found[0]}

    def squares_of(view: FlippedView, flipped: np.ndarray, effects: np.ndarray) -> Arrays:
        found, of_graphs = in_parts(partial(_squares, view.graphs), effects), view.graphs.squares
        return {
            "squares": ratio(found["squares"], view.noise(flipped, of_graphs.by_set)),
            "whitened": ratio(found["whitened"], view.noise(flipped, of_graphs.whitened)),
            "alignment": view.alignments(flipped),
        }

    def statistics(signs: np.ndarray) -> Arrays:
        flipped = plain.flipped(signs)
        effects = plain.effect_graphs(flipped)
        squares = squares_of(plain, flipped, effects)
        found = squares | in_parts(partial(_of_plain_view, plain.graphs, target), effects)
        found["edge_counts"] = found["edge_counts"].sum(axis=0, keepdims=True)

        if wide is not plain:
            flipped = wide.flipped(signs)
            effects = wide.effect_graphs(flipped)
            squares = squares_of(wide, flipped, effects)
        found |= in_parts(partial(_of_wide_view, wide.graphs, wide.observed), effects)
        return found | {
            "wide_squares": squares["squares"][:, ALL].copy(),
            "wide_whitened": squares["whitened"][:, ALL].copy(),
            "wide_alignment": squares["alignment"],
            "own_overlap": wide.own_overlaps(flipped),
        }

    entries_per_flip = max(len(pairs), len(plain.design)) * n_contrasts
    return Flipped(
        **resample_several(plain.flips, n_flips, statistics, entries_per_flip, checkpoint)
    )


def _squares(graphs: EffectGraphs, effects: np.ndarray) -> Arrays:
    """Each (flip, set), summed over the contrasts of `effects` (flip, contrast, pair)."""
    n_flips, n_contrasts, n_pairs = effects.shape
    squares, whitened = graphs.sets.squares(effects.reshape(-1, n_pairs), graphs.whiten)
    return {
        "squares": squares.reshape(n_flips, n_contrasts, -1).sum(axis=1),
        "whitened": whitened.reshape(n_flips, n_contrasts, -1).sum(axis=1),
    }


def _of_plain_view(graphs: EffectGraphs, target: Target, effects: np.ndarray) -> Arrays:
    """For the effect graphs `effects` (flip, contrast, pair)."""
    n_flips, n_contrasts, n_pairs = effects.shape
    # The norm of a single contrast is its absolute value, which is quicker.
    sizes = np.abs(effects[:, 0]) if n_contrasts == 1 else np.linalg.norm(effects, axis=1)
    sums = graphs.sets.sums(effects.reshape(-1, n_pairs)).reshape(n_flips, n_contrasts, -1)
    return {
        "edge": sizes.max(axis=1),
        "cluster": shapes.largest_clusters(graphs.pairs, sizes > shapes.cluster_threshold(target)),
        "sums": np.linalg.norm(sums, axis=1),
        "edge_counts": np.bincount(edge_bins(target, sizes).ravel(), minlength=_BINS)[None],
    }


def _of_wide_view(graphs: EffectGraphs, observed: np.ndarray, effects: np.ndarray) -> Arrays:
    return {
        "component": shapes.largest_components(graphs, effects),
        "overlap": effects.reshape(len(effects), -1) @ observed.ravel(),
    }


def ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """0 for a set none of whose pairs varies."""
    return numerators / np.where(denominators > 0, denominators, np.inf)


def check_sets(n_sets: int, n_flips: int, n_graphs: int) -> None:
    if max(n_flips, n_graphs) * n_sets > _MOST_SET_ROWS:
        raise InputError(
            f"With {n_sets:,} vertices and pairs of groups, `associate` takes up to "
            f"{_MOST_SET_ROWS // n_sets:,} flips, and as many graphs. Lower --permutations, or "
            "choose fewer graphs or groups."
        )
