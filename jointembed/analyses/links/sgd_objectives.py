"""The losses of `sgd`, summed over a graph's training pairs, with their gradients in closed form.

Both losses are functions of the margin: the logit of an edge, or minus that of a non-edge.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.training import Training
from jointembed.graphs.blocks import concatenate
from jointembed.graphs.pairs import Pairs

_NON_EDGES_PER_EDGE = 2
_STEPS_PER_DRAW = 4  # a draw costs more than a step


class Objective(Protocol):
    """Takes vectors (graph, vertex, rank) and a bias (graph)."""

    size: Tensor  # each graph's number of pairs
    first_bias: Tensor
    bias_correction: float
    patience: int  # how many checks of the loss without progress end the training

    def loss(self, vectors: Tensor, bias: Tensor) -> Tensor: ...

    def gradient(self, vectors: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]: ...


def factors(vectors: Tensor, vertex_biases: bool) -> tuple[Tensor, Tensor]:
    """L and R, such that the logits are b + L Rᵀ. With biases, they are [e a 1] and [e 1 a]."""
    if not vertex_biases:
        return vectors, vectors
    biases = vectors[..., -1:]
    ones = torch.ones_like(biases)
    return torch.cat([vectors, ones], -1), torch.cat([vectors[..., :-1], ones, biases], -1)


@dataclass(frozen=True, eq=False)
class _Labels:
    """The methods overwrite the logits that they are given."""

    signs: Tensor  # -1 for an edge and 1 for a non-edge: a logit times this is minus the margin
    signed_weights: Tensor  # the same, times the pair's weight
    hinge: bool

    @classmethod
    def of(cls, values: np.ndarray, settings: LinkSettings, device: torch.device) -> "_Labels":
        """From 1, 0 and NaN."""
        edges = torch.from_numpy(values.astype(np.float32, copy=False)).to(device)
        signs = (1 - 2 * edges).nan_to_num_(0)
        signed_weights = torch.where(signs < 0, -settings.positive_weight, signs)
        return cls(signs, signed_weights, settings.loss == "hinge")

    def losses(self, logits: Tensor) -> Tensor:
        errors = logits.mul_(self.signs)
        losses = errors.add_(1).relu_() if self.hinge else softplus(errors)
        return losses.mul_(self.signed_weights).abs_()

    def derivatives(self, logits: Tensor) -> Tensor:
        errors = logits.mul_(self.signs)
        return (errors.gt_(-1) if self.hinge else errors.sigmoid_()).mul_(self.signed_weights)


class AllPairs:
    """Every known pair of some dense graphs, as whole matrices: each pair appears twice."""

    bias_correction = 0.0
    patience = 2

    def __init__(
        self, trainings: Sequence[Training], settings: LinkSettings, device: torch.device
    ) -> None:
        squares = concatenate([training.graph for training in trainings]).to_array()
        vertices = np.arange(squares.shape[1])
        squares[:, vertices, vertices] = np.nan
        self._labels = _Labels.of(squares, settings, device)
        self._biases = settings.vertex_biases
        self._buffer = torch.empty_like(self._labels.signed_weights)
        self.size = torch.tensor([max(t.n_known, 1) for t in trainings], device=device)
        odds = [_log_odds(t.n_edges, t.n_known - t.n_edges, settings) for t in trainings]
        self.first_bias = torch.tensor(odds, device=device)

    def loss(self, vectors: Tensor, bias: Tensor) -> Tensor:
        return self._labels.losses(self._logits(vectors, bias)).sum(dim=2).sum(dim=1) / 2

    def gradient(self, vectors: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        derivatives = self._labels.derivatives(self._logits(vectors, bias))
        slopes = factors(vectors, self._biases)[1][..., : vectors.shape[-1]]
        return (slopes.mT @ derivatives).mT, derivatives.sum(dim=2).sum(dim=1) / 2

    def _logits(self, vectors: Tensor, bias: Tensor) -> Tensor:
        left, right = factors(vectors, self._biases)
        return torch.bmm(left, right.mT, out=self._buffer).add_(bias[:, None, None])


class SampledPairs:
    """One sparse graph's edges, and non-edges drawn afresh every few steps."""

    patience = 8  # the steps are noisy, and in a very sparse graph progress starts late

    def __init__(self, training: Training, settings: LinkSettings, device: torch.device) -> None:
        self._training, self._settings, self._device = training, settings, device
        self._rng = np.random.default_rng([*training.seed.generate_state(4)])
        self._edges = training.graph.pairs[training.graph.weights == 1]
        # The loss has one sample of its own: a sample that was trained on would flatter it.
        self._monitored, self._sample = self._draw(), self._draw()
        self._steps = 0
        size = len(self._monitored[0])
        self.size = torch.tensor([max(size, 1)], device=device)
        drawn = size - training.n_edges
        self.first_bias = torch.tensor(
            [_log_odds(training.n_edges, drawn, settings)], device=device
        )
        # Sampling few of the non-edges raises every pair's odds by the same factor.
        self.bias_correction = math.log((drawn + 1) / (training.n_known - training.n_edges + 1))

    def loss(self, vectors: Tensor, bias: Tensor) -> Tensor:
        rows, cols, labels = self._monitored
        left, right = map(_axes, factors(vectors, self._settings.vertex_biases))
        each = zip(left, right, strict=True)
        logits = bias + sum(x.index_select(0, rows) * y.index_select(0, cols) for x, y in each)
        return labels.losses(logits).sum()[None]

    def gradient(self, vectors: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        self._steps += 1
        if self._steps % _STEPS_PER_DRAW == 0:
            self._sample = self._draw()
        rows, cols, labels = self._sample
        axes, logits = _axes(vectors), bias.repeat(len(rows))
        ends = [(axis.index_select(0, rows), axis.index_select(0, cols)) for axis in axes]
        if self._settings.vertex_biases:
            first, second = ends.pop()
            logits += first + second
        for first, second in ends:
            logits.addcmul_(first, second)
        if self._settings.vertex_biases:
            ends.append((torch.ones_like(logits), torch.ones_like(logits)))
        derivatives, gradient = labels.derivatives(logits), torch.zeros_like(axes)
        for axis, (first, second) in zip(gradient, ends, strict=True):
            axis.scatter_add_(0, rows, second.mul_(derivatives))
            axis.scatter_add_(0, cols, first.mul_(derivatives))
        return gradient.T[None], derivatives.sum()[None]

    def _draw(self) -> tuple[Tensor, Tensor, _Labels]:
        edges = self._edges
        drawn = Pairs.random(_NON_EDGES_PER_EDGE * len(edges), edges.space, self._rng)
        absent = drawn[self._training.graph.at(drawn) == 0]
        rows, cols = torch.from_numpy(np.hstack([edges.ends, absent.ends])).to(self._device)
        values = np.repeat(np.array([1, 0], np.float32), [len(edges), len(absent)])
        return rows, cols, _Labels.of(values, self._settings, self._device)


def _axes(vectors: Tensor) -> Tensor:
    """One graph's (rank, vertex): torch gathers single numbers far faster than short rows."""
    return vectors[0].T.contiguous()


def _log_odds(edges: int, non_edges: int, settings: LinkSettings) -> float:
    return math.log((settings.positive_weight * edges + 0.5) / (non_edges + 0.5))
