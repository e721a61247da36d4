"""The global tests without any effect graph, as a screen of many traits needs them.

For T = Σ_i c_i Z_i, the sum of squares is cᵀ K c, with the kernel K_ij = ⟨Z_i, Z_j⟩. All traits
share that kernel. A flip then takes time as the graphs squared, and not as graphs × pairs.
"""

from typing import NamedTuple

import numpy as np

from jointembed.analyses.associate.effect_graphs import EffectGraphs
from jointembed.analyses.associate.flipping import Flipped, TargetViews
from jointembed.features.strips import assembled, strips
from jointembed.graphs.passes import Arrays, Passes
from jointembed.graphs.tables import PairTables
from jointembed.runner import in_order

# The driver and each worker hold up to six kernels, each of which takes 100 MB at this size.
_MOST_GRAPHS = 5000


class Kernels(NamedTuple):
    """(graph, graph) each."""

    plain: np.ndarray
    whitened: np.ndarray | None  # None if that test is not wanted


def is_quicker(n_graphs: int, n_pairs: int, n_effect_graphs: int) -> bool:
    """Whether kernels take fewer operations than so many effect graphs would."""
    by_kernel = n_graphs * (n_pairs + 2 * n_effect_graphs)
    return n_graphs <= _MOST_GRAPHS and by_kernel < 2 * n_pairs * n_effect_graphs


def kernels_of(passes: Passes, graphs: EffectGraphs, with_whitened: bool) -> Kernels:
    def kernel(whitened: bool) -> np.ndarray:
        tasks = strips(passes, _Products(graphs, whitened), len(graphs.pairs))
        return assembled(*in_order(passes.runner, tasks, "kernel")).astype(np.float32)

    return Kernels(kernel(whitened=False), kernel(whitened=True) if with_whitened else None)


def statistics(target: str, numbers: range, views: TargetViews, kernels: Kernels) -> Arrays:
    """The `Flipped.to_arrays` of these flips. They count from 1, and the data come first."""
    view = views.of(target)
    flipped = view.flipped(view.flips.signs(range(numbers.stop) if numbers.start == 1 else numbers))
    mixing, n_contrasts = view.mixing(flipped), len(view.target.contrasts)

    def products(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """(flip,), summed over the graphs and the contrasts."""
        return np.einsum("gk,gk->k", one, other).reshape(-1, n_contrasts).sum(axis=1)

    squares = products(mixing, kernels.plain @ mixing)
    whitened = np.zeros_like(squares)
    if kernels.whitened is not None:
        whitened = products(mixing, kernels.whitened @ mixing)
    of_data = kernels.plain @ view.mixing(view.unflipped)
    overlap = products(mixing, np.tile(of_data, len(squares)))
    return Flipped(view.global_flips(flipped, squares, whitened, overlap), None).to_arrays()


class _Products(NamedTuple):
    """A kernel, as `strips` computes it."""

    graphs: EffectGraphs
    whitened: bool

    def filters(self, tables: PairTables, graphs: slice) -> np.ndarray:
        rows, pairs = self.graphs.rows(tables, graphs), self.graphs.pairs
        if not self.whitened:
            return rows
        # The whitened squares are those of the whole matrix, in which most pairs stand twice.
        multiplicity = np.asarray(pairs.multiplicity, np.float32)
        return self.graphs.whiten.squared().both_sides(pairs, rows) * multiplicity

    def times(self, filters: np.ndarray, tables: PairTables, graphs: slice) -> np.ndarray:
        return self.graphs.products(filters, tables, graphs)
