"""How well scores predict the held-out pairs, by torcheval where ties do not matter to it."""

import warnings
from typing import SupportsFloat

import numpy as np
import torch

from jointembed.analyses.links import ranking
from jointembed.analyses.links.methods import Unpredictable

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # torcheval's import uses deprecated parts of torch
    from torcheval.metrics import functional


def evaluate(
    scores: np.ndarray, labels: np.ndarray, counts: ranking.Counts, threshold: float
) -> dict[str, float]:
    """The scores must be finite. The two ranking metrics take them unclipped."""
    # torcheval would report an AUROC of 0.5.
    if not labels.any():
        raise Unpredictable("no held-out pair is an edge")
    if labels.all():
        raise Unpredictable("every held-out pair is an edge")
    raw, target = torch.from_numpy(scores), torch.from_numpy(labels.astype(np.int64))
    probabilities, real_target = raw.clamp(ranking.MARGIN, 1 - ranking.MARGIN), target.double()
    metrics: dict[str, SupportsFloat] = {
        "auroc": functional.binary_auroc(raw, real_target),
        "average_precision": ranking.average_precision(counts.edges, counts.pairs),
        "mse": functional.mean_squared_error(probabilities, real_target),
        "accuracy": functional.binary_accuracy(raw, target, threshold=threshold),
        "precision": functional.binary_precision(raw, target, threshold=threshold),
        "recall": functional.binary_recall(raw, target, threshold=threshold),
        "normalized_entropy": functional.binary_normalized_entropy(probabilities, real_target),
    }
    return {name: float(value) for name, value in metrics.items()}
