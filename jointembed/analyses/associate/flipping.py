"""One target's flips, and the statistics that are kept of their effect graphs.

There are two views of the weights, which may be the same: a `Weighting`'s plain and wide ones.
Whatever names a place is read from the plain view, in which a pair depends on no other.

A sum of T² over a set of pairs is divided by what the graphs' noise alone would add to it. What is
left is Chen and Qin's U-statistic, and a noisier group does not raise it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from jointembed.analyses.associate import shapes
from jointembed.analyses.associate.effect_graphs import EffectGraphs
from jointembed.analyses.associate.pair_sets import ALL
from jointembed.design.flips import Flips
from jointembed.design.noise import Noise
from jointembed.design.study import Design
from jointembed.design.targets import Target
from jointembed.errors import InputError
from jointembed.graphs.passes import Arrays
from jointembed.reduction import flatten, unflatten

# The driver holds about five numbers for each set in each flip, and four for each in each graph.
# In single precision, this many of either take 5 GB.
_MOST_SET_ROWS = 2**28
# All flips' edge statistics are counted in bins, of which so many lie below the clusters'
# threshold. Finer bins give q-values that are a little smaller.
_BINS_BELOW_THRESHOLD = 256
N_BINS = 2048


class GlobalFlips(NamedTuple):
    """Of all pairs in the wide view. Each has a row for the data, and then one for each flip."""

    squares: np.ndarray  # over their noise
    whitened: np.ndarray  # the same, as `PairSets.squares` whitens them
    noise: np.ndarray  # of the squares
    alignment: np.ndarray  # as `FlippedView.alignments` gives them
    overlap: np.ndarray  # the inner product of T with the data's
    own_overlap: np.ndarray  # the part of that which is each unit's noise with itself


class LocalFlips(NamedTuple):
    """What names a place. These have the same rows, but for the last three."""

    component: np.ndarray  # of the wide view; all others are of the plain view
    edge: np.ndarray  # the largest entry of T
    cluster: np.ndarray
    sums: np.ndarray  # (1 + flip, set), in size
    squares: np.ndarray  # (1 + flip, set), over their noise
    whitened: np.ndarray
    alignment: np.ndarray
    edge_counts: np.ndarray  # (batch, bin): how many entries fell in each of `edge_bins`
    observed: np.ndarray  # (contrast, pair): the effect graph of the data
    wide_observed: np.ndarray


class Flipped(NamedTuple):
    wide: GlobalFlips
    local: LocalFlips | None  # None if only the global tests are wanted

    def to_arrays(self) -> Arrays:
        return {field.name: field.value for field in flatten(self)}

    @classmethod
    def joined(cls, batches: Sequence[Arrays]) -> "Flipped":
        """From the `to_arrays` of each batch of flips."""
        arrays = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        local = unflatten(LocalFlips, arrays, "local.") if "local.edge" in arrays else None
        return cls(unflatten(GlobalFlips, arrays, "wide."), local)


def edge_bins(target: Target, sizes: np.ndarray) -> np.ndarray:
    bins = sizes * np.float32(_BINS_BELOW_THRESHOLD / shapes.cluster_threshold(target))
    return np.minimum(bins, N_BINS - 1).astype(np.intp)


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
        flipped = self.flips.flipped(self._residuals, signs)
        return flipped.reshape(len(self.design), -1).astype(np.float32)

    def mixing(self, flipped: np.ndarray) -> np.ndarray:
        """The graphs' coefficients in the effect graphs, whose entries are then about z-scores."""
        return (self.flips.on_graphs(flipped) * self._scale).astype(np.float32)

    def noise(self, flipped: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """(flip, set): what noise alone adds to T², given each graph's `squares` (graph, set)."""
        return self._unscaled_noise(flipped, squares) * self._scale**2

    def global_flips(
        self, flipped: np.ndarray, squares: np.ndarray, whitened: np.ndarray, overlap: np.ndarray
    ) -> GlobalFlips:
        """Given those sums (flip,) over all pairs of the effect graphs."""
        of_graphs = self.graphs.squares
        both = np.column_stack([of_graphs.by_set[:, ALL], of_graphs.whitened[:, ALL]])
        noise, whitened_noise = self.noise(flipped, both).T
        return GlobalFlips(
            squares=ratio(squares, noise),
            whitened=ratio(whitened, whitened_noise),
            noise=noise,
            alignment=self.alignments(flipped),
            overlap=overlap,
            own_overlap=self.own_overlaps(flipped),
        )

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
        df = max(self.target.observed.sum() - self.flips.basis.shape[1], 1)
        spreads = np.sqrt((values**2).sum(axis=0) / df)
        standard = values / np.where(spreads > 1e-9 * spreads.max(), spreads, np.inf)
        coefficients = self.flips.on_graphs(flipped).reshape(len(values), -1, values.shape[1])
        products = np.einsum("gfk,gk->fk", coefficients, standard.astype(np.float32)) * self._scale
        weights = self.target.weights
        return products @ np.sqrt(weights) / weights.sum()

    @cached_property
    def unflipped(self) -> np.ndarray:
        return self.flipped(self.flips.signs(range(1)))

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
        weights = self.flips.on_graphs(flipped).astype(np.float32, copy=False) ** 2
        factors = ratio(self._sketch_noise(flipped), self._sketch_squares @ weights)
        by_contrast = (weights.T @ squares.reshape(len(weights), -1)) * factors[:, None]
        by_flip = by_contrast.reshape(-1, len(self.target.contrasts), *squares.shape[1:]).sum(
            axis=1
        )
        return by_flip.astype(np.float32)

    @cached_property
    def _sketch_noise(self) -> Noise:
        residuals = self.flips.residuals(self.graphs.squares.sketch.astype(float))
        return Noise(residuals, self.flips.basis, self.flips.units)

    @cached_property
    def _sketch_squares(self) -> np.ndarray:
        return np.vecdot(self.graphs.squares.sketch, self.graphs.squares.sketch)


@dataclass(frozen=True, eq=False)
class TargetViews:
    """All targets' flips in one view. A worker works out a target's once, for all its batches."""

    graphs: EffectGraphs
    design: Design

    def of(self, name: str) -> FlippedView:
        return self._recent(name)

    @cached_property
    def _recent(self) -> Callable[[str], FlippedView]:
        targets = {target.name: target for target in self.design.targets}
        return lru_cache(4)(lambda name: FlippedView(self.graphs, self.design, targets[name]))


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
