"""How far each graph lies from what the design expects of it."""

import numpy as np
import pandas as pd

from jointembed.design import linear

# A graph may be so many times as long as expected before it counts for less. A lower limit guards
# better against outliers, and lets skewed weights shift a noisy group's mean.
_LONGEST = 2


def ranked_distances(sketch: np.ndarray, basis: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(graph,): the ranks of the distances from the fit to the covariates' `basis` and the target.

    A rare class's fitted value is mostly its own noise. So the target's effect is first shrunk as
    by James and Stein, to what it has beyond chance. Each squared distance is then divided by the
    share of its noise that the fit leaves.
    """
    of_target = linear.basis(target, basis)
    residuals = linear.residuals(sketch, basis)
    effect = of_target @ (of_target.T @ residuals)
    by_chance = np.sum(residuals**2) * of_target.shape[1] / (len(sketch) - basis.shape[1])
    kept = max(1 - by_chance / (np.sum(effect**2) or 1), 0)
    leverages = linear.leverages(basis) + kept * (2 - kept) * linear.leverages(of_target)
    squares = ((residuals - kept * effect) ** 2).sum(axis=1) / (1 - leverages).clip(min=1e-6)
    # Rounded, so that distances that are the same stay tied.
    return pd.Series(squares.astype(np.float32)).rank().to_numpy()


def expected_lengths(lengths: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """(graph,): a log-linear fit of the `lengths` to a `basis`, but for those far above it.

    Where weights are skewed, heavy graphs are also long. Weighting each by its own length then
    lowers a group's mean in proportion to its spread, and a noisier group would seem to differ.
    """
    fitted = np.exp(basis @ (basis.T @ np.log(lengths)))
    return np.maximum(fitted, lengths / _LONGEST)
