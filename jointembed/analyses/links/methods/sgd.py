"""`sgd`: a logistic model of vertex vectors, trained by Adam in PyTorch.

The logit of (u, v) is b + e_u · e_v, or with vertex biases b + a_u + a_v + e_u · e_v. Training
minimises the loss summed over the training pairs, plus l1 Σ|e| + l2 Σe².

An epoch is one step on all of a graph's training pairs, for many graphs at once. Each has its own
start, parameters and stopping point, so the others in its batch do not affect it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch.optim.adam import adam

from jointembed.analyses.links.methods.inputs import MethodInput, MethodSettings
from jointembed.analyses.links.methods.prediction import LowRank, Prediction
from jointembed.analyses.links.methods.sgd_losses import (
    AllPairsLoss,
    SampledPairsLoss,
    TrainingLoss,
    factors,
)
from jointembed.analyses.links.splits.training import Training
from jointembed.graphs.gpu import GpuMemory, using_device
from jointembed.graphs.space import PairSpace
from jointembed.runner import SharedLimit

# Matrix entries in a batch. More of them share each call's overhead, until they leave a CPU's cache
# or fill a GPU's memory.
_BATCH_ENTRIES = {"cpu": 2**19, "cuda": 2**26}
# The float32 copies that a batch has at once: of its matrices, and of its vectors.
_MATRIX_COPIES = 6
_VECTOR_COPIES = 10
# The spread of the random start. The gradient vanishes at 0, so a smaller start is slow to leave,
# and a larger one begins with noise to unlearn.
_START_SCALE = 0.1


def predict(given: MethodInput) -> Prediction:
    return predict_together([given])[0]


def predict_together(inputs: list[MethodInput]) -> list[Prediction]:
    first = inputs[0]  # they differ only in their graphs
    with _one_torch_thread():
        torch.set_num_threads(1)  # a setting of the calling thread, so every task makes it
        trainings = [given.training for given in inputs]
        return train(trainings, first.rank, first.settings, first.large_sparse)


@SharedLimit
def _one_torch_thread() -> Callable[[], None]:
    """Tasks already fill the cores. The user's own setting comes back after the last of them."""
    return partial(torch.set_num_threads, torch.get_num_threads())


def train(
    trainings: Sequence[Training], rank: int, settings: MethodSettings, large_sparse: bool
) -> list[Prediction]:
    """Dense graphs are trained in batches. Large sparse ones go singly."""
    n_columns = rank + 1 if settings.vertex_biases else rank
    predictions = []
    with using_device(settings.device) as device:
        batch_size = 1 if large_sparse else _batch_size(trainings[0].space, rank, settings.device)
        for start in range(0, len(trainings), batch_size):
            batch = trainings[start : start + batch_size]
            loss: TrainingLoss
            if large_sparse:
                loss = SampledPairsLoss(batch[0], settings, device)
            else:
                loss = AllPairsLoss(batch, settings, device)
            vectors = np.stack([_random_start(training, n_columns) for training in batch])
            predictions += _descend(loss, torch.from_numpy(vectors).to(device), settings)
    return predictions


def _batch_size(space: PairSpace, rank: int, device: str) -> int:
    n_entries = math.prod(space.shape)
    size = max(1, _BATCH_ENTRIES[device] // n_entries)
    if device == "cpu":
        return size
    bytes_per_graph = 4 * (_MATRIX_COPIES * n_entries + _VECTOR_COPIES * space.n_vertices * rank)
    return min(size, GpuMemory.now().batch_size(bytes_per_graph))


def _random_start(training: Training, n_columns: int) -> np.ndarray:
    rng = np.random.default_rng(training.seed)
    return _START_SCALE * rng.standard_normal((training.space.n_vertices, n_columns), np.float32)


def _descend(
    loss: TrainingLoss, vectors: torch.Tensor, settings: MethodSettings
) -> list[Prediction]:
    """Train from the start `vectors` (graph, vertex, rank). Any vertex biases are a last column.

    A graph's prediction is taken when its own loss levels off, though the batch goes on.
    """
    bias = loss.first_bias.clone()
    optimiser = _Adam([vectors, bias], settings.learning_rate)
    steps_before_check = np.diff(settings.checked_epochs, prepend=0)
    curves = np.full((len(vectors), len(steps_before_check)), np.nan)  # (graph, check)
    finished: dict[int, Prediction] = {}
    for check, n_steps in enumerate(steps_before_check):
        for _ in range(n_steps):
            gradient, bias_gradient = loss.gradient(vectors, bias)
            gradient.add_(vectors, alpha=2 * settings.l2)
            if settings.l1:
                gradient.add_(vectors.sign(), alpha=settings.l1)
            optimiser.step([gradient, bias_gradient])

        penalty = (settings.l2 * vectors.square() + settings.l1 * vectors.abs()).sum(dim=(1, 2))
        curves[:, check] = ((loss.value(vectors, bias) + penalty) / loss.n_pairs).cpu().numpy()
        stops = _has_levelled(curves[:, : check + 1], loss.patience, settings.tolerance)
        if check == len(steps_before_check) - 1:
            stops[:] = True
        for graph in np.flatnonzero(stops).tolist():
            if graph not in finished:
                finished[graph] = _prediction(
                    vectors[graph], float(bias[graph]), curves[graph].copy(), loss, settings
                )
        if len(finished) == len(vectors):
            break
    return [finished[graph] for graph in range(len(vectors))]


def _has_levelled(curves: np.ndarray, patience: int, tolerance: float) -> np.ndarray:
    """(graph,): whether the last `patience` checks hardly improved on the best loss before them."""
    if curves.shape[1] <= patience + 1 or not tolerance:
        return np.zeros(len(curves), bool)
    recent = curves[:, -patience:].min(axis=1)
    earlier = curves[:, 1:-patience].min(axis=1)  # without the start, where the loss may first rise
    return ~(recent < earlier * (1 - tolerance))  # so that a NaN stops too


def _prediction(
    trained: torch.Tensor,
    bias: float,
    curve: np.ndarray,
    loss: TrainingLoss,
    settings: MethodSettings,
) -> Prediction:
    """One graph's scores, from its `trained` vectors (vertex, rank) and its bias.

    With vertex biases, the vectors have one more column, which is no part of the embedding.
    """
    vectors = trained.cpu().double()  # a copy, which later steps leave alone
    left, right = (factor.numpy() for factor in factors(vectors, settings.vertex_biases))
    left, right = left[loss.space.row_vertices], right[loss.space.col_vertices]
    embedding = vectors.numpy()[:, :-1] if settings.vertex_biases else vectors.numpy()
    if settings.loss == "hinge":
        # It gives no probabilities. Its margins, -1 and 1, become the scores 0 and 1.
        low_rank = LowRank(left / 2, right)
        return Prediction((bias + 1) / 2, low_rank=low_rank, embedding=embedding, curve=curve)
    return Prediction(
        bias + loss.bias_correction,
        low_rank=LowRank(left, right),
        logistic=True,
        embedding=embedding,
        curve=curve,
    )


class _Adam:
    """torch's Adam by its functional form, since the class takes seconds to import in a worker."""

    def __init__(self, parameters: list[torch.Tensor], learning_rate: float) -> None:
        self._parameters = parameters
        self._learning_rate = learning_rate
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._mean_squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._n_steps = [parameter.new_zeros(()) for parameter in parameters]

    def step(self, gradients: list[torch.Tensor]) -> None:
        adam(
            self._parameters,
            [gradient.contiguous() for gradient in gradients],  # as the fused kernel assumes
            self._means,
            self._mean_squares,
            [],
            self._n_steps,
            fused=True,
            amsgrad=False,
            # Shorter memories than the usual 0.9 and 0.999. Longer ones smooth out more noise,
            # which these gradients hardly have, and adapt more slowly.
            beta1=0.8,
            beta2=0.99,
            lr=self._learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
