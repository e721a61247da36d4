"""The losses of `sgd`, summed over a graph's training pairs, with their gradients in closed form.

Both are functions of a pair's *error* x: the logit of a non-edge, or minus that of an edge. The
cross-entropy is log(1 + exp x), and the hinge loss is max(0, 1 + x).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from jointembed.analyses.links.methods.inputs import MethodSettings
from jointembed.analyses.links.splits.training import Training
from jointembed.graphs.blocks import concatenate
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace

# In a large sparse graph. More non-edges make a step less noisy, and slower.
_NON_EDGES_PER_EDGE = 2
# A draw costs more than a step. More steps on one draw save time, and fit that draw's luck.
_STEPS_PER_DRAW = 4


class TrainingLoss(Protocol):
    """Of a batch of graphs, as a function of `vectors` (graph, vertex, rank) and `bias` (graph)."""

    space: PairSpace
    n_pairs: Tensor  # (graph,): that the loss is summed over
    first_bias: Tensor  # (graph,): the best one while the vectors are 0
    bias_correction: float  # added to the trained bias, to make good any sampling
    # So many checks without progress end the training. More stop fewer graphs too early.
    patience: int

    def value(self, vectors: Tensor, bias: Tensor) -> Tensor:
        """(graph,)."""

    def gradient(self, vectors: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """By the vectors and by the bias, in their shapes."""


def factors(vectors: Tensor, vertex_biases: bool) -> tuple[Tensor, Tensor]:
    """L and R, such that the logits are b + L Rᵀ. With biases, they are [e a 1] and [e 1 a]."""
    if not vertex_biases:
        return vectors, vectors
    biases = vectors[..., -1:]
    ones = torch.ones_like(biases)
    return torch.cat([vectors, ones], -1), torch.cat([vectors[..., :-1], ones, biases], -1)


@dataclass(frozen=True, eq=False)
class _PairLosses:
    """The loss of each of some pairs. To save memory, the methods overwrite their `logits`."""

    signs: Tensor  # -1 for an edge, 1 for a non-edge and 0 for an unknown pair
    signed_weights: Tensor  # the same, times the pair's weight in the loss
    hinge: bool

    @classmethod
    def of(cls, labels: np.ndarray, settings: MethodSettings, device: torch.device) -> Self:
        """From labels of 1, 0 and NaN."""
        edges = torch.from_numpy(labels.astype(np.float32, copy=False)).to(device)
        signs = (1 - 2 * edges).nan_to_num_(0)
        signed_weights = torch.where(signs < 0, -settings.positive_weight, signs)
        return cls(signs, signed_weights, settings.loss == "hinge")

    def values(self, logits: Tensor) -> Tensor:
        errors = logits.mul_(self.signs)
        losses = errors.add_(1).relu_() if self.hinge else softplus(errors)
        return losses.mul_(self.signed_weights).abs_()

    def derivatives(self, logits: Tensor) -> Tensor:
        errors = logits.mul_(self.signs)
        slopes = errors.gt_(-1) if self.hinge else errors.sigmoid_()
        return slopes.mul_(self.signed_weights)


class AllPairsLoss:
    """Over every known pair of some dense graphs. A symmetric matrix has each pair twice."""

    bias_correction = 0.0
    patience = 2

    def __init__(
        self, trainings: Sequence[Training], settings: MethodSettings, device: torch.device
    ) -> None:
        space = trainings[0].space
        labels = concatenate([training.graph for training in trainings]).to_array()
        labels[:, *space.ends(space.loop_ids())] = np.nan
        self.space = space
        self._entries_per_pair = 2 if space.symmetric else 1
        self._losses = _PairLosses.of(labels, settings, device)
        self._vertex_biases = settings.vertex_biases
        self._buffer = torch.empty_like(self._losses.signed_weights)
        n_pairs = [max(training.n_known, 1) for training in trainings]
        log_odds = [
            _log_odds(training.n_edges, training.n_known - training.n_edges, settings)
            for training in trainings
        ]
        self.n_pairs = torch.tensor(n_pairs, device=device)
        self.first_bias = torch.tensor(log_odds, device=device)

    def value(self, vectors: Tensor, bias: Tensor) -> Tensor:
        return self._sum_over_pairs(self._losses.values(self._logits(vectors, bias)))

    def gradient(self, vectors: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """With D the derivatives by the logits, the columns' vectors get Dᵀ R and the rows' D R.

        If D is symmetric, those are the same vectors, and one product has all their pairs.
        """
        derivatives = self._losses.derivatives(self._logits(vectors, bias))
        _, right = factors(vectors, self._vertex_biases)
        right = right[..., : vectors.shape[-1]]
        n_rows, n_cols = self.space.shape
        gradient = (right[:, :n_rows].mT @ derivatives).mT
        if not self.space.symmetric:
            gradient = torch.cat([derivatives @ right[:, -n_cols:], gradient], dim=1)
        return gradient, self._sum_over_pairs(derivatives)

    def _sum_over_pairs(self, matrices: Tensor) -> Tensor:
        return matrices.sum(dim=2).sum(dim=1) / self._entries_per_pair

    def _logits(self, vectors: Tensor, bias: Tensor) -> Tensor:
        left, right = factors(vectors, self._vertex_biases)
        n_rows, n_cols = self.space.shape
        products = torch.bmm(left[:, :n_rows], right[:, -n_cols:].mT, out=self._buffer)
        return products.add_(bias[:, None, None])


class _PairSample(NamedTuple):
    rows: Tensor
    cols: Tensor
    losses: _PairLosses


class SampledPairsLoss:
    """Over one sparse graph's edges, and non-edges that are drawn afresh every few steps."""

    patience = 8  # the steps are noisy, and in a very sparse graph progress starts late

    def __init__(self, training: Training, settings: MethodSettings, device: torch.device) -> None:
        self.space = training.space
        self._training = training
        self._settings = settings
        self._device = device
        self._rng = np.random.default_rng([*training.seed.generate_state(4)])
        self._edges = training.graph.pairs[training.graph.weights == 1]
        # The value has one sample of its own, since a sample that was trained on would flatter it.
        self._monitored = self._draw()
        self._sample = self._draw()
        self._n_steps = 0

        n_pairs = len(self._monitored.rows)
        n_drawn = n_pairs - training.n_edges
        n_non_edges = training.n_known - training.n_edges
        self.n_pairs = torch.tensor([max(n_pairs, 1)], device=device)
        log_odds = _log_odds(training.n_edges, n_drawn, settings)
        self.first_bias = torch.tensor([log_odds], device=device)
        # Sampling few of the non-edges raises every pair's odds by the same factor.
        self.bias_correction = math.log((n_drawn + 1) / (n_non_edges + 1))

    def value(self, vectors: Tensor, bias: Tensor) -> Tensor:
        rows, cols, losses = self._monitored
        left, right = factors(vectors, self._settings.vertex_biases)
        products = sum(
            one.index_select(0, rows) * other.index_select(0, cols)
            for one, other in zip(_by_dimension(left), _by_dimension(right), strict=True)
        )
        return losses.values(bias + products).sum()[None]

    def gradient(self, vectors: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """By the vectors (1, vertex, rank) and by the bias (1,), on the current sample of pairs.

        For a pair's logit b + e_u · e_v, and the loss's derivative d by that logit, the pair adds d
        e_v to the gradient at u, d e_u to that at v, and d to that of b.
        """
        self._n_steps += 1
        if self._n_steps % _STEPS_PER_DRAW == 0:
            self._sample = self._draw()
        rows, cols, losses = self._sample
        dimensions = _by_dimension(vectors)
        # For each dimension, its values at the two ends of every pair.
        ends = [(axis.index_select(0, rows), axis.index_select(0, cols)) for axis in dimensions]

        logits = bias.repeat(len(rows))
        if self._settings.vertex_biases:
            row_biases, col_biases = ends.pop()
            logits += row_biases + col_biases
        for at_rows, at_cols in ends:
            logits.addcmul_(at_rows, at_cols)
        derivatives = losses.derivatives(logits)

        # A logit's slope by one end's value is the other end's value, and by a bias it is 1.
        if self._settings.vertex_biases:
            ends.append((torch.ones_like(logits), torch.ones_like(logits)))
        gradient = torch.zeros_like(dimensions)
        for sums, (at_rows, at_cols) in zip(gradient, ends, strict=True):
            sums.scatter_add_(0, rows, at_cols.mul_(derivatives))
            sums.scatter_add_(0, cols, at_rows.mul_(derivatives))
        return gradient.T[None], derivatives.sum()[None]

    def _draw(self) -> _PairSample:
        edges = self._edges
        drawn = Pairs.random(_NON_EDGES_PER_EDGE * len(edges), edges.space, self._rng)
        non_edges = drawn[self._training.graph.at(drawn) == 0]
        vertices = edges.space.vertices_at(*np.hstack([edges.ends, non_edges.ends]))
        rows, cols = torch.from_numpy(np.array(vertices)).to(self._device)
        labels = np.repeat(np.array([1, 0], np.float32), [len(edges), len(non_edges)])
        return _PairSample(rows, cols, _PairLosses.of(labels, self._settings, self._device))


def _by_dimension(vectors: Tensor) -> Tensor:
    """One graph's (rank, vertex), since torch gathers single numbers far faster than short rows."""
    return vectors[0].T.contiguous()


def _log_odds(n_edges: int, n_non_edges: int, settings: MethodSettings) -> float:
    return math.log((settings.positive_weight * n_edges + 0.5) / (n_non_edges + 0.5))
