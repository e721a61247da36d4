"""Binary graphs: logit P_ist = b_i + M_st + a_is + a_it + Σ_k λ_ik h_k[s] g_k[t].

The components are penalised by a `NuclearNorm`. The pair intercepts M and the vertex effects a have
normal priors, whose variances are estimated from the graphs, so that they vanish where they explain
nothing. Among the parameters, a is split into `vertex_intercepts`, which all graphs share, and each
graph's `vertex_effects` about those.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr
from scipy.special import entr, expit, logit

from jointembed import layout
from jointembed.errors import InputError, listing
from jointembed.graphs.observations import MOST_FULL_VERTICES, Observations, Observer, Totals
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays
from jointembed.graphs.space import PairSpace
from jointembed.models.least_squares import canonical_components
from jointembed.models.likelihood import (
    FIRST_ROUNDS,
    LikelihoodModel,
    best_subset,
    likelihood_terms,
    n_extra_components,
)
from jointembed.models.model import Embedding, checked
from jointembed.models.nuclear_norm import NuclearNorm, halfway_weights
from jointembed.models.predictor import Predictor, TermsOf

# The penalty's share of what a component could gain by fitting only noise. More overfits less, and
# shrinks or removes weak components.
_NOISE_SHARE = 0.3
# That share in the first round, when a weak component has yet to find its direction.
_FIRST_NOISE_SHARE = 0.03
# The fewest extra components of each sign. More miss fewer, and make the first rounds dearer.
_FEWEST_EXTRAS = 5
# Logits are clipped here, so that the square of the odds fits in float32.
_LARGEST_LOGIT = 30.0
# Just enough of a prior to give an empty graph a finite intercept. More would bias all of them.
_INTERCEPT_PRECISION = 0.01
# Estimated precisions stay between these, so that a parameter is neither unbounded nor frozen.
_LEAST_PRECISION = 0.05
_MOST_PRECISION = 1e4
# If the pairs' intercepts were free at first, they would take what the components can explain.
_FIRST_PAIR_PRECISION = 1e3
# A component's root mean square in logits, below which the penalty counts as having removed it.
_VANISHED = 1e-3


def _loss_and_slope(xp: Any, eta: Any, edges: Any, counts: Any) -> tuple[Any, Any]:
    """The `Family` of the loss log(1 + exp η) − y η, whose derivative is P − y."""
    eta = xp.clip(eta, -_LARGEST_LOGIT, _LARGEST_LOGIT)
    odds = xp.exp(eta)
    return counts * xp.log1p(odds) - edges * eta, counts * odds / (1 + odds) - edges


def _variance(xp: Any, eta: Any, edges: Any, counts: Any) -> tuple[Any, Any]:
    """The `Family` of that loss's second derivative P (1 − P). Its own losses mean nothing."""
    odds = xp.exp(xp.clip(eta, -_LARGEST_LOGIT, _LARGEST_LOGIT))
    return eta, counts * odds / (1 + odds) ** 2


@dataclass(frozen=True, eq=False)
class BernoulliLoss:
    """The loss, with a penalty of ½ precision θ² on each parameter θ that `precisions` names."""

    terms: TermsOf
    precisions: Arrays

    def predictor(self, parameters: Arrays) -> Predictor:
        effects = parameters.get("vertex_effects")
        if effects is not None:
            effects = effects + parameters["vertex_intercepts"]
        return Predictor(
            parameters["vectors"],
            parameters["loadings"],
            parameters["intercepts"],
            effects,
            parameters.get("pair_intercepts"),
        )

    def losses(self, parameters: Arrays) -> np.ndarray:
        return self.terms(_loss_and_slope, self.predictor(parameters), False).losses

    def evaluate(self, parameters: Arrays) -> tuple[float, Arrays]:
        losses, derivatives = self.terms(_loss_and_slope, self.predictor(parameters), False)
        of_loss = _by_parameter(derivatives)
        penalty, factors = self._penalty(parameters)
        gradient = {name: of_loss[name] + factors[name] * parameters[name] for name in factors}
        return losses.sum() + penalty, gradient

    def curvature(self, parameters: Arrays, information: Arrays | None = None) -> Arrays:
        """Giving the `information` at these parameters saves a pass."""
        if information is None:
            information = self.information(parameters)
        _, factors = self._penalty(parameters)
        return {name: information[name] + factors[name] + 1e-9 for name in factors}

    def information(self, parameters: Arrays) -> Arrays:
        """The diagonal of Fisher's information: Σ P (1 − P) (∂η/∂θ)² over the pairs."""
        return _by_parameter(self.terms(_variance, self.predictor(parameters), True).derivatives)

    def _penalty(self, parameters: Arrays) -> tuple[float, Arrays]:
        """Its value, and what each free parameter is multiplied by to give its gradient."""
        value = 0.0
        for name, precision in self.precisions.items():
            value += np.sum(precision * parameters[name] ** 2)
        return value / 2, self.precisions


@dataclass(frozen=True, eq=False)
class BernoulliObjective(BernoulliLoss):
    """What a fit minimises. The components are free too, under their nuclear norm."""

    totals: Totals
    space: PairSpace
    sampled: bool  # whether the non-edges are
    nuclear_norm: NuclearNorm

    @classmethod
    def of(
        cls, terms: TermsOf, totals: Totals, space: PairSpace, sampled: bool, vertex_effects: bool
    ) -> Self:
        precisions = {"intercepts": _INTERCEPT_PRECISION}
        several_graphs = len(totals.edges) > 1
        if several_graphs and not sampled and space.square_size <= MOST_FULL_VERTICES:
            precisions["pair_intercepts"] = _FIRST_PAIR_PRECISION
        if vertex_effects:
            precisions |= {"vertex_intercepts": 1.0, "vertex_effects": 1.0}
        nuclear_norm = NuclearNorm(totals, space, _NOISE_SHARE)
        return cls(terms, precisions, totals, space, sampled, nuclear_norm)

    def start(self, d: int, rng: np.random.Generator) -> Arrays:
        """Random components, with extra ones of both signs for `pruned` to choose from.

        A component cannot pass through 0 to change its sign, so it must start with the right one.
        """
        fewest = _FEWEST_EXTRAS if self.space.symmetric else 0  # h gᵀ has no sign of its own
        signs = np.repeat([1, -1], [d + fewest, max(n_extra_components(d), fewest)])
        n_graphs, length, width = len(self.totals.edges), self.space.vector_length, len(signs)
        scale = width ** (-1 / 6)  # a sum of so many products of three such factors is about 1
        parameters = {
            "vectors": rng.normal(0, scale / np.sqrt(self.space.n_sides), (length, width)),
            "loadings": rng.normal(signs, 1, (n_graphs, width)) * scale / 2,
            "intercepts": _first_intercepts(self.totals),
        }
        if "pair_intercepts" in self.precisions:
            parameters["pair_intercepts"] = np.zeros(self.space.n_pairs())
        if "vertex_effects" in self.precisions:
            parameters["vertex_intercepts"] = np.zeros(length)
            parameters["vertex_effects"] = np.zeros((n_graphs, length))
        return parameters

    def pruned(self, parameters: Arrays, d: int) -> Arrays:
        """With only the best d components, as the penalty's weights measure them."""
        vectors, loadings = parameters["vectors"], parameters["loadings"]
        kept, scales = best_subset(
            vectors * self.nuclear_norm.vertex_weights**0.5,
            loadings * self.nuclear_norm.graph_weights**0.5,
            self.space,
            d,
        )
        return parameters | {"vectors": vectors[:, kept], "loadings": loadings[:, kept] * scales}

    def for_round(self, parameters: Arrays, rounds_done: int) -> tuple[Self, Arrays]:
        """One pass: the objective of the next round, and its curvature.

        After the first rounds, each prior's precision α follows MacKay's rule α ← γ / Σ θ². With
        the information I, γ = Σ I / (I + α) counts the parameters θ that the graphs determine.
        """
        information = self.information(parameters)
        precisions = dict(self.precisions)
        for name, precision in self.precisions.items():
            if rounds_done >= FIRST_ROUNDS and name != "intercepts":
                determined = np.sum(information[name] / (information[name] + precision))
                # The small terms keep the ratio finite where the graphs determine nothing.
                estimate = (determined + 1e-3) / (np.sum(parameters[name] ** 2) + 1e-3)
                precisions[name] = float(np.clip(estimate, _LEAST_PRECISION, _MOST_PRECISION))
        noise_share = _FIRST_NOISE_SHARE if rounds_done == 0 else _NOISE_SHARE
        nuclear_norm = replace(self.nuclear_norm, noise_share=noise_share)
        objective = replace(self, precisions=precisions, nuclear_norm=nuclear_norm)
        return objective, objective.curvature(parameters, information)

    def model(self, parameters: Arrays, **fields: Any) -> "BernoulliModel":
        """The fitted model, strongest component first. `fields` are those of any `Model`."""
        vectors, factors = canonical_components(parameters["vectors"], self.space)
        norms = self.nuclear_norm.loading_norms(parameters["loadings"])
        spreads = np.abs(factors) * norms  # of the loadings, on components of unit length
        order = np.argsort(-spreads, kind="stable")

        # New graphs' loadings get the normal prior that pulls as hard as the nuclear norm does
        # here. A component that has all but vanished keeps a prior, so that it has loadings.
        floor = _VANISHED**2 * _unit_loading(self.space)
        spreads = np.maximum(spreads, floor)
        precisions = self.nuclear_norm.strength * norms**3 / spreads**2 / len(self.totals.edges)
        precisions = np.where(spreads > floor, precisions, floor**-2)
        if "vertex_intercepts" in parameters:
            fields["vertex_intercept"] = parameters["vertex_intercepts"].reshape(
                -1, self.space.n_vertices
            )
            fields["vertex_penalty"] = np.array(self.precisions["vertex_effects"])
        return BernoulliModel.of_vectors(
            vectors[:, order],
            self.space,
            loading_penalty=precisions[order],
            usual_edges=np.array(self.totals.edges.mean()),
            non_edges_sampled=np.array(float(self.sampled)),
            pair_intercept=parameters.get("pair_intercepts"),
            **fields,
        )

    def _penalty(self, parameters: Arrays) -> tuple[float, Arrays]:
        of_priors, precisions = super()._penalty(parameters)
        of_norm, factors = self.nuclear_norm.evaluate(parameters["vectors"], parameters["loadings"])
        return of_priors + of_norm, factors | precisions


@dataclass(frozen=True, eq=False, kw_only=True)
class BernoulliModel(LikelihoodModel):
    """The components, what else the graphs share, and the priors on what each graph has alone."""

    VARIABLES: ClassVar = LikelihoodModel.VARIABLES | {
        "loading_penalty": ("component",),
        "usual_edges": (),
        "non_edges_sampled": (),
    }
    OPTIONAL: ClassVar = LikelihoodModel.OPTIONAL | {
        "pair_intercept": ("intercept_pair",),
        "vertex_intercept": ("side", "vertex"),
        "vertex_penalty": (),
    }

    loading_penalty: np.ndarray  # the prior's precision, for a graph with the usual edges
    usual_edges: np.ndarray
    non_edges_sampled: np.ndarray
    pair_intercept: np.ndarray | None = None
    vertex_intercept: np.ndarray | None = None  # the mean of the graphs' vertex effects
    vertex_penalty: np.ndarray | None = None  # and their precision about it

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, with_mean: bool = True) -> Self:
        dataset = layout.restored(dataset)
        model = super().from_dataset(dataset)
        if model.pair_intercept is not None:
            has_all_pairs = len(model.pair_intercept) == model.space.n_pairs()
            if not (has_all_pairs and layout.has_its_vertices(dataset)):
                raise InputError(
                    "This fit has an intercept for each pair, and those no longer match its "
                    "vertices. Give the whole fit, or embed graphs that have only the vertices you "
                    "want."
                )
        return model

    def observer(self, torch_device: str | None, sparse: bool) -> Observer:
        large = sparse and self.space.square_size > MOST_FULL_VERTICES
        sampled = large or bool(self.non_edges_sampled)
        return Observer(binary=True, torch_device=torch_device, sampled=sampled)

    def loss_of_new_graphs(self, block: Observations) -> tuple[BernoulliLoss, Arrays]:
        totals = block.totals
        n_graphs = len(totals.edges)
        graph_weights = halfway_weights(totals.edges, self.usual_edges)
        precisions = {
            "loadings": np.outer(graph_weights, self.loading_penalty),
            "intercepts": _INTERCEPT_PRECISION,
        }
        start = {
            "vectors": self.vectors,
            "loadings": np.zeros((n_graphs, self.n_components)),
            "intercepts": _first_intercepts(totals),
            "pair_intercepts": self.pair_intercept,
        }
        if self.vertex_intercept is not None:
            precisions["vertex_effects"] = self.vertex_penalty
            start["vertex_intercepts"] = self.vertex_intercept.ravel()
            start["vertex_effects"] = np.zeros((n_graphs, self.vertex_intercept.size))
        return BernoulliLoss(partial(likelihood_terms, block), precisions), start

    @staticmethod
    def null_losses(totals: Totals) -> np.ndarray:
        density = totals.edges / np.maximum(totals.known, 1)
        return totals.known * (entr(density) + entr(1 - density))

    def to_dataset(self, embedding: Embedding) -> xr.Dataset:
        dataset = super().to_dataset(embedding).assign(intercept=("graph", embedding.intercepts))
        if embedding.effects is None:
            return dataset
        effects = embedding.effects.reshape(len(embedding.effects), -1, self.space.n_vertices)
        names = np.array(["source", "target"] if self.space.directed else ["both"], object)
        return dataset.assign(vertex_effect=(("graph", "side", "vertex"), effects), side=names)

    def means(self, fit: xr.Dataset, graphs: np.ndarray, pairs: Pairs) -> np.ndarray:
        loadings = checked(fit, "loadings", "graph", "component")
        effects = None
        if self.vertex_intercept is not None:
            effects = checked(fit, "vertex_effect", "graph", "side", "vertex")
            effects = effects.reshape(len(loadings), -1)
        intercepts = checked(fit, "intercept", "graph")
        predictor = Predictor(self.vectors, loadings, intercepts, effects, self.pair_intercept)
        return expit(predictor.at(graphs, pairs))

    @property
    def hub_advice(self) -> str:
        has_effects = self.vertex_intercept is not None
        remedy = "Ask for fewer components" if has_effects else "Add --vertex-effects"
        return f"They describe hubs. {remedy}, or use --loss poisson."

    def warnings(self, loadings: np.ndarray | None) -> list[str]:
        assert loadings is not None
        vanished = np.sqrt((loadings**2).mean(axis=0)) < _VANISHED * _unit_loading(self.space)
        if not vanished.any():
            return super().warnings(loadings)
        numbers = listing(np.flatnonzero(vanished) + 1)
        if vanished.all():
            advice = "The graphs differ only by noise."
        else:
            advice = f"Use -d {np.sum(~vanished)}."
        return [f"The penalty has removed components {numbers}. {advice}"]


def _by_parameter(derivatives: Predictor) -> Arrays:
    """The derivatives by name. A vertex's intercept is part of its effect in each graph."""
    by_name = derivatives._asdict()
    if derivatives.vertex_effects is not None:
        by_name["vertex_intercepts"] = derivatives.vertex_effects.sum(axis=0)
    return by_name


def _first_intercepts(totals: Totals) -> np.ndarray:
    """(graph,): the logit of each density, kept finite by half an edge and half a non-edge."""
    return logit((totals.edges + 0.5) / (totals.known + 1))


def _unit_loading(space: PairSpace) -> float:
    """The loading that gives a component of unit length a root mean square of 1 in its entries."""
    n_rows, n_cols = space.shape
    return (n_rows * n_cols) ** 0.5
