"""Counts: A_ist is Poisson with mean Σ_k λ_ik h_k[s] g_k[t], and nothing is negative.

The parameters are searched for as logarithms. Each has a weak gamma prior, which keeps it above 0,
so that an edge where the training graphs had none is unlikely and not impossible.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import xlogy

from jointembed.graphs.observations import Observations, Observer, Totals
from jointembed.graphs.passes import Arrays
from jointembed.graphs.space import PairSpace
from jointembed.models.least_squares import canonical_components
from jointembed.models.likelihood import (
    LikelihoodModel,
    best_subset,
    likelihood_terms,
    n_extra_components,
)
from jointembed.models.predictor import Predictor, TermsOf

# Each parameter's prior weighs as much as this share of one edge of the usual weight. More makes
# unseen edges likelier, and blurs the components.
_PRIOR_EDGES = 0.01
# Logarithms stay this near their prior's mode, so that products fit in float32.
_LARGEST_LOG = 25.0
# After pruning, each component gets back this share of every vertex and graph. More lets it take
# over from dropped components sooner, and undoes more of the fit.
_RESTORED_SHARE = 0.02
_TINY = 1e-30  # keeps a division and a logarithm finite


def _loss_and_slope(xp: Any, means: Any, weights: Any, counts: Any) -> tuple[Any, Any]:
    """The `Family` of the loss y log(y / μ) − y + μ, whose derivative is 1 − y / μ."""
    ratios = weights / (means + _TINY)
    return weights * (xp.log(ratios + _TINY) - 1) + counts * means, counts - ratios


@dataclass(frozen=True, eq=False)
class PoissonObjective:
    """The loss and its priors. A free parameter is x = log(θ / mode), for a value θ.

    Its prior adds `prior_weight` × (exp x − 1 − x), which is least at the mode.
    """

    terms: TermsOf
    totals: Totals
    space: PairSpace
    has_non_edges: bool  # whether `terms` includes them; if not, they are added in closed form
    prior_weight: float
    modes: Arrays  # of the parameters that are free
    precisions: Arrays = field(default_factory=dict)  # no prior is estimated, so it stays empty

    @classmethod
    def of(
        cls, terms: TermsOf, totals: Totals, space: PairSpace, has_non_edges: bool, d: int
    ) -> Self:
        """At the modes, the d components together give every pair the mean weight."""
        prior_weight = _PRIOR_EDGES * totals.weight.sum() / totals.edges.sum()
        mean_weight = totals.weight.sum() / totals.known.sum()
        modes = {"vectors": np.sqrt(1 / space.n_sides), "loadings": mean_weight / d}
        return cls(terms, totals, space, has_non_edges, prior_weight, modes)

    def start(self, d: int, rng: np.random.Generator) -> Arrays:
        """Each vertex and graph at its own size, shared out at random among d and extra ones."""
        width = d + n_extra_components(d)
        parameters = {}
        for name, sizes in self._sizes.items():
            parameters[name] = np.log(sizes * rng.gamma(4, 1 / 4, (len(sizes), width)))
        return parameters

    def pruned(self, parameters: Arrays, d: int) -> Arrays:
        """With only the best d components. Each gets a little of everything, to grow from."""
        sizes = self._sizes
        vectors = np.exp(parameters["vectors"].clip(max=_LARGEST_LOG))
        loadings = np.exp(parameters["loadings"].clip(max=_LARGEST_LOG))
        # A count's standard deviation is the root of its mean, so this makes errors comparable.
        kept, scales = best_subset(
            vectors / sizes["vectors"] ** 0.5, loadings / sizes["loadings"] ** 0.5, self.space, d
        )
        remaining = {"vectors": vectors[:, kept], "loadings": loadings[:, kept] * scales}
        return {
            name: np.log(values + _RESTORED_SHARE * sizes[name] * values.mean(axis=0))
            for name, values in remaining.items()
        }

    def predictor(self, parameters: Arrays) -> Predictor:
        """A parameter that is not free is given as its value, and not as a logarithm."""
        values = dict(parameters)
        for name, mode in self.modes.items():
            values[name] = mode * np.exp(parameters[name].clip(-_LARGEST_LOG, _LARGEST_LOG))
        return Predictor(values["vectors"], values["loadings"])

    def losses(self, parameters: Arrays) -> np.ndarray:
        losses, _ = self._losses_and_derivatives(self.predictor(parameters))
        return losses

    def evaluate(self, parameters: Arrays) -> tuple[float, Arrays]:
        predictor = self.predictor(parameters)
        losses, derivatives = self._losses_and_derivatives(predictor)
        value, gradient = losses.sum(), {}
        for name, mode in self.modes.items():
            values = getattr(predictor, name)
            value += self.prior_weight * np.sum(values / mode - 1 - parameters[name])
            gradient[name] = values * derivatives[name] + self.prior_weight * (values / mode - 1)
        return value, gradient

    def curvature(self, parameters: Arrays) -> Arrays:
        """The weight that each parameter is expected to explain, as in the EM algorithm."""
        predictor = self.predictor(parameters)
        slopes = self._slopes_of_total(predictor)
        curvature = {}
        for name, mode in self.modes.items():
            expected = getattr(predictor, name) * (slopes[name] + self.prior_weight / mode)
            curvature[name] = expected + self.prior_weight
        return curvature

    def for_round(self, parameters: Arrays, rounds_done: int) -> tuple[Self, Arrays]:
        """The objective of the next round, which never changes, and its curvature."""
        return self, self.curvature(parameters)

    def model(self, parameters: Arrays, **fields: Any) -> "PoissonModel":
        """The fitted model, heaviest component first. `fields` are those of any `Model`."""
        predictor = self.predictor(parameters)
        vectors, factors = canonical_components(predictor.vectors, self.space)
        weights = (predictor.loadings * self._slopes_of_total(predictor)["loadings"]).sum(axis=0)
        order = np.argsort(-weights, kind="stable")
        return PoissonModel.of_vectors(
            vectors[:, order],
            self.space,
            loading_mode=self.modes["loadings"] * factors[order],
            prior_weight=np.array(self.prior_weight),
            **fields,
        )

    @property
    def _sizes(self) -> Arrays:
        """Each vertex's and each graph's weight over the mean of those, as a column."""
        weights = {"vectors": self.totals.strengths, "loadings": self.totals.weight}
        return {name: (w[:, None] + self.prior_weight) / w.mean() for name, w in weights.items()}

    def _losses_and_derivatives(self, predictor: Predictor) -> tuple[np.ndarray, Arrays]:
        losses, derivatives = self.terms(_loss_and_slope, predictor, False)
        by_name = derivatives._asdict()
        if self.has_non_edges:
            return losses, by_name
        slopes = self._slopes_of_total(predictor)
        sums_of_means = np.sum(predictor.loadings * slopes["loadings"], axis=1)
        return losses + sums_of_means, {name: by_name[name] + slopes[name] for name in slopes}

    def _slopes_of_total(self, predictor: Predictor) -> Arrays:
        """The derivatives of the sum of the means over all pairs, without going through them.

        For one component that sum is λ Σ_s h[s] p[s], where p[s] = Σ_t g[t] runs over the partners
        t of the vertex s. Gives arrays (vertex, k) for the vectors and (k,) for every loading.
        """
        space = self.space
        sides = space.sides(predictor.vectors)
        has_loops = space.n_pairs(loops=False) < space.n_pairs()
        partner_sums = []
        for side, opposite in zip(sides, reversed(sides), strict=True):
            itself = opposite if has_loops else np.zeros_like(side)
            partner_sums.append(space.n_sides * (opposite.sum(axis=0) - itself))
        partners = np.vstack(partner_sums)
        return {
            "vectors": partners * predictor.loadings.sum(axis=0),
            "loadings": np.sum(predictor.vectors * partners, axis=0) / 2,  # each pair has two ends
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class PoissonModel(LikelihoodModel):
    """The components, and the prior on each graph's loadings."""

    VARIABLES: ClassVar = LikelihoodModel.VARIABLES | {
        "loading_mode": ("component",),
        "prior_weight": (),
    }

    loading_mode: np.ndarray
    prior_weight: np.ndarray

    def observer(self, torch_device: str | None, sparse: bool) -> Observer:
        return Observer(binary=False, torch_device=torch_device)

    def loss_of_new_graphs(self, block: Observations) -> tuple[PoissonObjective, Arrays]:
        """The start is at the modes, scaled to each graph's total weight."""
        loss = PoissonObjective(
            partial(likelihood_terms, block),
            block.totals,
            self.space,
            block.has_non_edges,
            self.prior_weight.item(),
            modes={"loadings": self.loading_mode},
        )
        at_modes = {"vectors": self.vectors, "loadings": np.zeros((1, self.n_components))}
        weight_at_modes = loss.curvature(at_modes)["loadings"].sum()
        log_sizes = np.log((block.totals.weight[:, None] + self.prior_weight) / weight_at_modes)
        return loss, at_modes | {"loadings": at_modes["loadings"] + log_sizes}

    @property
    def hub_advice(self) -> str:
        return (
            "If it is a hub, --loss bernoulli --vertex-effects sets hubs aside. "
            "If a few heavy edges dominate there, try --weights log."
        )

    @staticmethod
    def null_losses(totals: Totals) -> np.ndarray:
        return totals.entropy - xlogy(totals.weight, totals.weight / np.maximum(totals.known, 1))
