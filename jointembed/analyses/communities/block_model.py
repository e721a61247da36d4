"""The block model by which groupings are judged and refined.

In graph i, the weight from a vertex of group g to one of group h is what their degrees in that
graph would give it, times a *ratio* r_igh. This is the degree-corrected block model of Karrer and
Newman, with degrees and ratios of its own in every graph. With M the weights between the groups and
E what the degrees alone would give them, the Poisson log likelihood exceeds that of a single group
by the *gain*

    Σ M log r − E (r − 1).
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jointembed.analyses.communities.ties import Ties, random_parts
from jointembed.graphs.passes import Passes
from jointembed.reduction import Rows, Sum

# A ratio is estimated as if so many edges more had come as expected. More keep the ratios of small
# groups nearer those of all graphs together.
_PRIOR_EDGES = 2
# A graph keeps ratios of its own as far as it departs from the common ones by more than so many
# times chance. With less, the noise of many graphs without structure would drown one that has it.
_BEYOND_CHANCE = 1.5
# Groups that keep together may lose this share of their modularity as they are refined. With more,
# the likelihood would turn them into hubs and spokes.
_MOST_LOSS = 0.1
_MOST_ROUNDS = 10  # of refining, each of which takes two passes
_SETTLED = 0.01  # refining stops after a round that moves less than this share of the vertices
# For the stability, the edges are dealt into so many parts, and the parts are drawn so many times.
_PARTS, _RESAMPLES = 8, 100


class Grouping(NamedTuple):
    labels: np.ndarray  # (vertex,)
    sums: np.ndarray  # (graph, group, group): M

    @property
    def gain(self) -> float:
        return gain(self.sums, expected(self.sums), ratios(self.sums))

    @property
    def excess_within(self) -> np.ndarray:
        """(graph,): the weight within groups, less what the degrees would give."""
        return np.trace(self.sums - expected(self.sums), axis1=1, axis2=2)


def group_sums(passes: Passes, groupings: Sequence[np.ndarray], k: int) -> np.ndarray:
    """(grouping, graph, group, group): the weights between the groups, in one pass."""
    return passes(partial(_group_sums, groupings, k)).values.swapaxes(0, 1)


def _group_sums(groupings: Sequence[np.ndarray], k: int, ties: Ties) -> Rows:
    n_graphs = ties.shape[0]
    arcs = next(ties.arcs())
    sums = np.empty((n_graphs, len(groupings), k, k))
    for number, labels in enumerate(groupings):
        small = labels.astype(np.int32)
        cells = (small * k)[arcs.sources] + small[arcs.targets]
        table = sp.csr_array((arcs.weights, cells, ties.edges.offsets), (n_graphs, k * k))
        sums[:, number] = table.toarray().reshape(n_graphs, k, k)
    return Rows(sums + sums.mT if ties.edges.space.symmetric else sums)


def expected(sums: np.ndarray) -> np.ndarray:
    """E, from M."""
    totals = sums.sum(axis=(1, 2), keepdims=True).clip(min=1e-30)
    return sums.sum(axis=2, keepdims=True) * sums.sum(axis=1, keepdims=True) / totals


def ratios(sums: np.ndarray) -> np.ndarray:
    """(graph, group, group): each graph's, shrunk to the common ones as by James and Stein."""
    by_degrees = expected(sums)
    common = (sums.sum(axis=0) + _PRIOR_EDGES) / (by_degrees.sum(axis=0) + _PRIOR_EDGES)
    own = (sums + _PRIOR_EDGES * common) / (by_degrees + _PRIOR_EDGES)
    means = by_degrees * common
    chi_squared = np.sum((sums - means) ** 2 / (means + 0.5), axis=(1, 2))
    by_chance = np.sum(means / (means + 0.5), axis=(1, 2)) * (1 - 1 / sums.shape[1]) ** 2
    trust = (1 - _BEYOND_CHANCE * by_chance / chi_squared.clip(min=1e-30)).clip(min=0)
    return common + trust[:, None, None] * (own - common)


def gain(sums: np.ndarray, by_degrees: np.ndarray, by_groups: np.ndarray) -> float:
    return float(np.sum(sums * np.log(by_groups) - by_degrees * (by_groups - 1)))


def refined(passes: Passes, start: Grouping) -> Grouping:
    """Move every vertex to its likeliest group, for as long as that gains and empties none."""
    best, k = start, start.sums.shape[1]
    at_start = start.excess_within.sum()
    keep_together = at_start > np.abs(start.excess_within).sum() / 2
    for _ in range(_MOST_ROUNDS):
        likelihoods = _likelihoods(passes, best, n_parts=1, seed=0)[:, 0]
        labels = np.where(likelihoods.any(axis=1), likelihoods.argmax(axis=1), best.labels)
        n_moved = np.sum(labels != best.labels)
        if n_moved == 0 or len(np.unique(labels)) < len(np.unique(best.labels)):
            break
        moved = Grouping(labels, group_sums(passes, [labels], k)[0])
        falls_apart = keep_together and moved.excess_within.sum() < (1 - _MOST_LOSS) * at_start
        if moved.gain <= best.gain or falls_apart:
            break
        best = moved
        if n_moved < _SETTLED * len(labels):
            break
    return best


def stability(passes: Passes, grouping: Grouping, seed: int) -> np.ndarray:
    """(vertex,): the share of resamples of the edges in which its own group is its likeliest.

    The other vertices stay where they are.
    """
    by_part = _likelihoods(passes, grouping, _PARTS, seed)
    own = np.take_along_axis(by_part, grouping.labels[:, None, None], axis=2)
    leads = (
        (own - by_part).transpose(1, 2, 0).astype(np.float32, order="C")
    )  # (part, group, vertex)
    draws = np.random.default_rng(seed).multinomial(_PARTS, [1 / _PARTS] * _PARTS, _RESAMPLES)
    n_kept = np.zeros(len(own))
    for draw in draws.astype(np.float32):
        # A vertex none of whose edges was drawn leads over no group.
        n_kept += np.sum(np.tensordot(draw, leads, 1) > 0, axis=0) == leads.shape[1] - 1
    return n_kept / _RESAMPLES


def _likelihoods(passes: Passes, grouping: Grouping, n_parts: int, seed: int) -> np.ndarray:
    """(vertex, part, group): the log likelihood of the vertex's arcs in a part, were it in a group.

    An arc of a vertex in group g leads to group h with a chance in proportion to r_gh, and to the
    share of all arcs that lead there.
    """
    by_groups, sums = ratios(grouping.sums), grouping.sums

    def log_chances(by_groups: np.ndarray, reaching: np.ndarray) -> np.ndarray:
        shares = reaching / reaching.sum(axis=1, keepdims=True).clip(min=1e-30)
        totals = (by_groups @ shares[:, :, None]).clip(min=1e-30)
        return np.log(by_groups / totals).mT.astype(np.float32)  # (graph, other end's group, group)

    of_block = partial(_block_likelihoods, grouping.labels.astype(np.int32), n_parts, seed)
    leaving = log_chances(by_groups, sums.sum(axis=1))
    arriving = log_chances(by_groups.mT, sums.sum(axis=2))
    return passes(of_block, leaving, arriving, np.arange(len(sums))).total


def _block_likelihoods(
    labels: np.ndarray,
    n_parts: int,
    seed: int,
    ties: Ties,
    leaving: np.ndarray,
    arriving: np.ndarray,
    positions: np.ndarray,
) -> Sum:
    (n_graphs, n_vertices), k = ties.shape, leaving.shape[1]
    graphs, sources, targets, weights = next(ties.arcs())
    parts = np.zeros(len(weights), np.int32)
    if n_parts > 1:  # each graph's edges fall into them in its own way
        offsets = ties.edges.offsets
        starts = np.repeat((positions << 32) - offsets[:-1], np.diff(offsets))
        parts = random_parts(starts + np.arange(len(weights)), n_parts, seed)
    total = np.zeros((n_vertices * n_parts, k), np.float32)
    for own, other, chances in ((sources, targets, leaving), (targets, sources, arriving)):
        entries = weights, (own * n_parts + parts, graphs * k + labels[other])
        total += sp.coo_array(entries, (len(total), n_graphs * k)) @ chances.reshape(-1, k)
    return Sum(total.reshape(n_vertices, n_parts, k))
