"""Counts: A_ist is Poisson with mean Σ_k λ_ik h_k[s] g_k[t], and nothing is negative.

The parameters are searched for as logarithms. Each has a weak gamma prior, which keeps it above 0,
so that an edge where the training graphs had none is unlikely and not impossible.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import xlogy

from jointembed.graphs.observations import Observations, Observer, Predictor, Totals
from jointembed.graphs.pairs import sides
from jointembed.graphs.passes import Arrays
from jointembed.models.least_squares import standardized
from jointembed.models.likelihood import LikelihoodModel, TermsOf, best_subset, n_spares

# Each parameter's prior is worth this share of one edge of the usual weight.
_PRIOR_EDGES = 0.01
_WIDEST = 25.0  # logarithms stay this near their prior's mode, so that products fit in float32
_RESTORED = 0.02
_TINY = 1e-30


def _gradient(xp: Any, means: Any, weights: Any, counts: Any) -> tuple[Any, Any]:
    ratios = weights / (means + _TINY)
    return weights * (xp.log(ratios + _TINY) - 1) + counts * means, counts - ratios


@dataclass(frozen=True, eq=False)
class PoissonObjective:
    """Each parameter is the logarithm of a value over its prior's mode."""

    terms: TermsOf
    totals: Totals
    directed: bool
    has_non_edges: bool
    prior_weight: float
    modes: Arrays  # of the parameters that are free

    @classmethod
    def of(
        cls, terms: TermsOf, totals: Totals, directed: bool, has_non_edges: bool, d: int
    ) -> Self:
        prior = _PRIOR_EDGES * totals.weight.sum() / totals.edges.sum()
        mean = totals.weight.sum() / totals.known.sum()
        modes = {"vectors": np.sqrt(1 / (1 + directed)), "loadings": mean / d}
        return cls(terms, totals, directed, has_non_edges, prior, modes)

    @property
    def precisions(self) -> Arrays:
        return {}

    def start(self, d: int, rng: np.random.Generator) -> Arrays:
        """Each vertex and graph at its own size, shared out at random."""
        d += n_spares(d)
        sizes = self._sizes.items()
        return {k: np.log(x * rng.gamma(4, 1 / 4, (len(x), d))) for k, x in sizes}

    def pruned(self, parameters: Arrays, d: int) -> Arrays:
        """With only the best d components. Each gets a little of everything, to grow from."""
        values, sizes = {k: np.exp(v.clip(max=_WIDEST)) for k, v in parameters.items()}, self._sizes
        standard = (values[name] / sizes[name] ** 0.5 for name in ("vectors", "loadings"))
        kept, scales = best_subset(next(standard), next(standard), self.directed, d)
        values = {
            "vectors": values["vectors"][:, kept],
            "loadings": values["loadings"][:, kept] * scales,
        }
        return {k: np.log(v + _RESTORED * sizes[k] * v.mean(axis=0)) for k, v in values.items()}

    def predictor(self, parameters: Arrays) -> Predictor:
        values = {
            k: v * np.exp(parameters[k].clip(-_WIDEST, _WIDEST)) for k, v in self.modes.items()
        }
        return Predictor(**parameters | values)

    def losses(self, parameters: Arrays) -> np.ndarray:
        return self._terms(self.predictor(parameters))[0]

    def evaluate(self, parameters: Arrays) -> tuple[float, Arrays]:
        predictor = self.predictor(parameters)
        losses, derivatives = self._terms(predictor)
        value, gradient = losses.sum(), {}
        for name, mode in self.modes.items():
            values = getattr(predictor, name)
            value += self.prior_weight * np.sum(values / mode - 1 - parameters[name])
            gradient[name] = values * derivatives[name] + self.prior_weight * (values / mode - 1)
        return value, gradient

    def curvature(self, parameters: Arrays) -> Arrays:
        """The weight that each parameter is expected to explain, as in the EM algorithm."""
        predictor = self.predictor(parameters)
        slopes = self._total_slopes(predictor)
        return {
            name: getattr(predictor, name) * (slopes[name] + self.prior_weight / mode)
            + self.prior_weight
            for name, mode in self.modes.items()
        }

    def adapted(self, parameters: Arrays, rounds: int) -> tuple[Self, Arrays]:
        return self, self.curvature(parameters)

    def model(self, parameters: Arrays, **fields: Any) -> "PoissonModel":
        predictor = self.predictor(parameters)
        vectors, factors = standardized(predictor.vectors, self.directed)
        explained = (predictor.loadings * self._total_slopes(predictor)["loadings"]).sum(axis=0)
        order = np.argsort(-explained, kind="stable")
        prior = {
            "loading_mode": self.modes["loadings"] * factors[order],
            "prior_weight": np.array(self.prior_weight),
        }
        return PoissonModel.of_vectors(vectors[:, order], self.directed, **prior, **fields)

    @property
    def _sizes(self) -> Arrays:
        """Each vertex's and graph's weight over the mean, as a column."""
        sizes = {"vectors": self.totals.strengths, "loadings": self.totals.weight}
        return {name: (x[:, None] + self.prior_weight) / x.mean() for name, x in sizes.items()}

    def _terms(self, predictor: Predictor) -> tuple[np.ndarray, Arrays]:
        losses, derivatives = self.terms(_gradient, predictor, False)
        if self.has_non_edges:
            return losses, derivatives._asdict()
        slopes = self._total_slopes(predictor)
        totals = np.sum(predictor.loadings * slopes["loadings"], axis=1)
        return losses + totals, {k: getattr(derivatives, k) + v for k, v in slopes.items()}

    def _total_slopes(self, predictor: Predictor) -> Arrays:
        """The derivatives of the sum of the means over all pairs, in closed form."""
        halves = sides(predictor.vectors, self.directed)
        others = len(halves) * (halves.sum(axis=1, keepdims=True) - halves)[::-1]
        by_loading = np.sum(halves * others, axis=(0, 1)) / 2
        return {"vectors": np.vstack(others) * predictor.loadings.sum(0), "loadings": by_loading}


@dataclass(frozen=True, eq=False, kw_only=True)
class PoissonModel(LikelihoodModel):
    VARIABLES: ClassVar = LikelihoodModel.VARIABLES | {
        "loading_mode": ("component",),
        "prior_weight": (),
    }

    loading_mode: np.ndarray  # of the prior
    prior_weight: np.ndarray

    def observer(self, torch_device: str | None, sparse: bool) -> Observer:
        return Observer(False, torch_device)

    def projection(self, block: Observations) -> tuple[PoissonObjective, Arrays, tuple[str, ...]]:
        totals, prior = block.totals, (self.prior_weight.item(), {"loadings": self.loading_mode})
        objective = PoissonObjective(
            block.terms, totals, self.directed, block.has_non_edges, *prior
        )
        start = {"vectors": self.vectors, "loadings": np.zeros((1, self.n_components))}
        usual = objective.curvature(start)["loadings"].sum()
        sizes = np.log((totals.weight[:, None] + self.prior_weight) / usual)
        return objective, start | {"loadings": start["loadings"] + sizes}, ("loadings",)

    @property
    def hub_advice(self) -> str:
        return (
            "If it is a hub, --loss bernoulli --vertex-effects sets hubs aside. "
            "If a few heavy edges dominate there, try --weights log."
        )

    @staticmethod
    def null_losses(totals: Totals) -> np.ndarray:
        return totals.entropy - xlogy(totals.weight, totals.weight / np.maximum(totals.known, 1))
