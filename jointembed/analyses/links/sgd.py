"""`sgd`: Adam on the logit b + e_u · e_v, or with vertex biases b + a_u + a_v + e_u · e_v.

An epoch is one step on all of a graph's training pairs, for many graphs at once. Each has its own
start, parameters and stopping point, so its neighbours in a batch do not affect it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.optim.adam import adam

from jointembed.analyses.links.methods import Prediction
from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.sgd_objectives import AllPairs, Objective, SampledPairs, factors
from jointembed.analyses.links.training import Training
from jointembed.graphs.gpu import GpuMemory, explaining_out_of_memory, torch_device

# Matrix entries in a batch: a CPU is quickest while they stay in its cache.
_BATCH_ENTRIES = {"cpu": 2**19, "cuda": 2**26}
# float32 copies that a batch has at once: of its matrices, and of its vectors with Adam's moments.
_MATRIX_COPIES, _VECTOR_COPIES = 6, 10
_START_SCALE = 0.1


@explaining_out_of_memory()
def sgd(
    trainings: Sequence[Training], rank: int, settings: LinkSettings, sampled: bool
) -> list[Prediction]:
    device = torch_device(settings.device)
    size = 1 if sampled else _batch_size(trainings[0].n_vertices, rank, settings.device)
    predictions = []
    for at in range(0, len(trainings), size):
        batch = trainings[at : at + size]
        objective = (
            SampledPairs(batch[0], settings, device)
            if sampled
            else AllPairs(batch, settings, device)
        )
        starts = np.stack([_start(training, rank + settings.vertex_biases) for training in batch])
        predictions += _train(objective, torch.from_numpy(starts).to(device), settings)
    return predictions


def _batch_size(n: int, rank: int, device: str) -> int:
    size = max(1, _BATCH_ENTRIES[device] // n**2)
    if device == "cpu":
        return size
    bytes_each = 4 * n * (_MATRIX_COPIES * n + _VECTOR_COPIES * rank)
    return min(size, GpuMemory.now().batch_size(bytes_each))


def _start(training: Training, rank: int) -> np.ndarray:
    rng = np.random.default_rng(training.seed)
    return _START_SCALE * rng.standard_normal((training.n_vertices, rank), np.float32)


def _train(objective: Objective, vectors: torch.Tensor, settings: LinkSettings) -> list[Prediction]:
    """`vectors` (graph, vertex, rank) are the start. Any vertex biases are a last column."""
    bias = objective.first_bias.clone()
    optimiser = _Adam([vectors, bias], settings.learning_rate)
    checks = settings.checked_epochs
    curves = np.full((len(vectors), len(checks)), np.nan)
    finished: dict[int, Prediction] = {}
    for check, steps in enumerate(np.diff(checks, prepend=0)):
        for _ in range(steps):
            gradient, bias_gradient = objective.gradient(vectors, bias)
            gradient.add_(vectors, alpha=2 * settings.l2)
            if settings.l1:
                gradient.add_(vectors.sign(), alpha=settings.l1)
            optimiser.step([gradient, bias_gradient])
        penalty = (settings.l2 * vectors.square() + settings.l1 * vectors.abs()).sum(dim=(1, 2))
        losses = (objective.loss(vectors, bias) + penalty) / objective.size
        curves[:, check] = losses.cpu().numpy()
        stopping = _levelled(curves[:, : check + 1], objective.patience, settings.tolerance)
        stopping |= check == len(checks) - 1
        for graph in set(np.flatnonzero(stopping).tolist()) - set(finished):
            found = vectors[graph].cpu().numpy().astype(float)
            model = _model(found, float(bias[graph]), objective, settings)
            finished[graph] = replace(model, curve=curves[graph].copy())
        if len(finished) == len(vectors):
            break
    return [finished[graph] for graph in range(len(vectors))]


def _model(
    vectors: np.ndarray, bias: float, objective: Objective, settings: LinkSettings
) -> Prediction:
    left, right = (x.numpy() for x in factors(torch.from_numpy(vectors), settings.vertex_biases))
    embedding = vectors[:, :-1] if settings.vertex_biases else vectors
    if settings.loss == "hinge":  # it gives no probabilities: its margins, ∓1, become 0 and 1
        return Prediction(left / 2, right, (bias + 1) / 2, embedding=embedding)
    return Prediction(left, right, bias + objective.bias_correction, True, embedding)


def _levelled(curves: np.ndarray, patience: int, tolerance: float) -> np.ndarray:
    """Whether the last few checks have hardly improved on the best loss before them."""
    if curves.shape[1] <= patience + 1 or not tolerance:
        return np.zeros(len(curves), bool)
    recent, earlier = curves[:, -patience:].min(axis=1), curves[:, 1:-patience].min(axis=1)
    return ~(recent < earlier * (1 - tolerance))  # so that a NaN stops too


class _Adam:
    """torch's Adam by its functional form: the class takes seconds to import in each worker."""

    def __init__(self, parameters: list[torch.Tensor], rate: float) -> None:
        self.parameters, self.rate = parameters, rate
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.steps = [parameter.new_zeros(()) for parameter in parameters]

    def step(self, gradients: list[torch.Tensor]) -> None:
        adam(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],  # as the fused kernel assumes
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            amsgrad=False,
            beta1=0.8,
            beta2=0.99,
            lr=self.rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
