"""From any classifier's scores to probabilities."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

# Standard deviations of normal priors on the slopes, in standard units. Wider ones follow the data
# more, and are overconfident where few graphs happen to separate the classes.
_SCORE_PRIOR = 3.0
_COVARIATE_PRIOR = 2.5
_INTERCEPT_PRIOR = 10.0
# A score never counts against its own class, even where chance made it look so.
_LEAST_SCALE = 1e-3


class Calibration(NamedTuple):
    """Platt scaling with covariates: the softmax of covariates · slopes + scale × scores."""

    slopes: np.ndarray  # (term, class)
    scale: float

    @classmethod
    def of(cls, covariates: np.ndarray, scores: np.ndarray, indicators: np.ndarray) -> Self:
        """The posterior mode of that multinomial logistic model, by L-BFGS.

        Parameters
        ----------
        covariates : (graph, term)
            The intercept, and then the covariates.
        scores : (graph, class)
            Each from a classifier that was trained without its graph.
        indicators : (graph, class)
            1 at each graph's true class, and else 0.
        """
        n_terms, n_classes = covariates.shape[1], indicators.shape[1]
        spread = np.sqrt(np.sum((scores - scores.mean(axis=0)) ** 2) / len(scores)) or np.inf
        standard_scores = scores / spread
        to_standard = _standardising_matrix(covariates)
        standard_terms = covariates @ to_standard

        # The parameters are the slopes, row by row, and then the scale.
        priors = np.full((n_terms, n_classes), _COVARIATE_PRIOR)
        priors[0] = _INTERCEPT_PRIOR
        precisions = np.append(priors, _SCORE_PRIOR) ** -2

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            slopes, scale = parameters[:-1].reshape(priors.shape), parameters[-1]
            logs = log_softmax(standard_terms @ slopes + scale * standard_scores, axis=1)
            errors = np.exp(logs) - indicators
            loss = precisions @ parameters**2 / 2 - np.vdot(indicators, logs)
            gradient = np.append(standard_terms.T @ errors, np.vdot(errors, standard_scores))
            return loss, gradient + precisions * parameters

        bounds = [(None, None)] * priors.size + [(_LEAST_SCALE, None)]
        start = np.append(np.zeros(priors.size), 0.5)
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(to_standard @ best[:-1].reshape(priors.shape), best[-1] / spread)

    def probabilities(self, covariates: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return softmax(covariates @ self.slopes + self.scale * scores, axis=1)

    def evidence(self, covariates: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """(graph, class): the log probabilities, had the classes been equally frequent."""
        return log_softmax(covariates[:, 1:] @ self.slopes[1:] + self.scale * scores, axis=1)


def _standardising_matrix(covariates: np.ndarray) -> np.ndarray:
    """(term, term): the covariates times this are in these graphs' standard units."""
    spreads = np.where(np.ptp(covariates, axis=0) > 0, covariates.std(axis=0), np.inf)
    matrix = np.diag(1 / spreads)
    matrix[0] = -covariates.mean(axis=0) / spreads  # the intercept takes out the means
    matrix[0, 0] = 1
    return matrix
