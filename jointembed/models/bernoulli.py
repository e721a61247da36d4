"""Binary graphs: logit P_ist = b_i + M_st + a_is + a_it + Σ_k λ_ik h_k[s] g_k[t].

The components' penalty is the weighted nuclear norm of Lacroix et al. (2018), written with cubes
so that it is smooth. The intercepts M and the vertex effects a have normal priors, whose variances
are estimated from the graphs, so that they vanish where they explain nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr
from scipy.special import entr, expit, logit

from jointembed import layout
from jointembed.errors import InputError, listing
from jointembed.graphs.observations import (
    MOST_DENSE_VERTICES,
    Observations,
    Observer,
    Predictor,
    Totals,
)
from jointembed.graphs.pairs import Pairs, n_pairs, sides
from jointembed.graphs.passes import Arrays
from jointembed.models.least_squares import standardized
from jointembed.models.likelihood import (
    FIRST_ROUNDS,
    LikelihoodModel,
    TermsOf,
    best_subset,
    n_spares,
)
from jointembed.models.model import Embedding, checked

# The penalty is this share of the strength that a component would reach by fitting only noise.
_NOISE_SHARE = 0.3
_FIRST_NOISE_SHARE = 0.03  # or a weak component would vanish before it has found its direction
_FEWEST_SPARES = 5  # of each sign
_LARGEST_LOGIT = 30.0
_INTERCEPT_PRECISION = 0.01  # so that an empty graph has one
_PRECISIONS = 0.05, 1e4  # the least and most of those that are estimated
# If the pairs' intercepts were free at first, they would take what the components can explain.
_FIRST_PAIR_PRECISION = 1e3
_ESTIMATED = "pair_intercepts", "vertex_intercepts", "vertex_effects"
# A component's root mean square in logits, below which the penalty has removed it.
_VANISHED = 1e-3


def _gradient(xp: Any, eta: Any, edges: Any, counts: Any) -> tuple[Any, Any]:
    eta = xp.clip(eta, -_LARGEST_LOGIT, _LARGEST_LOGIT)
    odds = xp.exp(eta)
    return counts * xp.log1p(odds) - edges * eta, counts * odds / (1 + odds) - edges


def _variance(xp: Any, eta: Any, edges: Any, counts: Any) -> tuple[Any, Any]:
    odds = xp.exp(xp.clip(eta, -_LARGEST_LOGIT, _LARGEST_LOGIT))
    return eta, counts * odds / (1 + odds) ** 2


@dataclass(frozen=True, eq=False)
class _Ridge:
    """The loss, with a penalty of ½ precision θ² on each parameter that `precisions` names."""

    terms: TermsOf
    precisions: Arrays

    def predictor(self, parameters: Arrays) -> Predictor:
        predictor = Predictor(*map(parameters.get, Predictor._fields))  # type: ignore[arg-type]
        if predictor.vertex_effects is None:
            return predictor
        effects = predictor.vertex_effects + parameters["vertex_intercepts"]
        return predictor._replace(vertex_effects=effects)

    def losses(self, parameters: Arrays) -> np.ndarray:
        return self.terms(_gradient, self.predictor(parameters), False).losses

    def evaluate(self, parameters: Arrays) -> tuple[float, Arrays]:
        losses, derivatives = self.terms(_gradient, self.predictor(parameters), False)
        value, precisions = self._penalty(parameters)
        gradient = _by_name(derivatives)
        return losses.sum() + value, {
            k: gradient[k] + v * parameters[k] for k, v in precisions.items()
        }

    def curvature(self, parameters: Arrays, information: Arrays | None = None) -> Arrays:
        information = information or self.information(parameters)
        return {k: information[k] + v + 1e-9 for k, v in self._penalty(parameters)[1].items()}

    def information(self, parameters: Arrays) -> Arrays:
        """The diagonal of Fisher's information."""
        return _by_name(self.terms(_variance, self.predictor(parameters), True).derivatives)

    def _penalty(self, parameters: Arrays) -> tuple[float, Arrays]:
        """Its value, and what each parameter is multiplied by to give its gradient."""
        value = sum(np.sum(v * parameters[k] ** 2) for k, v in self.precisions.items()) / 2
        return value, self.precisions


@dataclass(frozen=True, eq=False)
class BernoulliObjective(_Ridge):
    totals: Totals
    directed: bool
    sampled: bool
    noise_share: float = _NOISE_SHARE

    @classmethod
    def of(
        cls, terms: TermsOf, totals: Totals, directed: bool, sampled: bool, vertex_effects: bool
    ) -> "BernoulliObjective":
        precisions = {"intercepts": _INTERCEPT_PRECISION}
        small = len(totals.strengths) <= MOST_DENSE_VERTICES * (1 + directed)
        if small and not sampled and len(totals.edges) > 1:
            precisions["pair_intercepts"] = _FIRST_PAIR_PRECISION
        if vertex_effects:
            precisions |= {"vertex_intercepts": 1.0, "vertex_effects": 1.0}
        return cls(terms, precisions, totals, directed, sampled)

    def start(self, d: int, rng: np.random.Generator) -> Arrays:
        """Random components, and spare ones of both signs for `pruned` to choose from.

        A component cannot pass through 0 to change its sign, so it must start with the right one.
        """
        fewest = 0 if self.directed else _FEWEST_SPARES  # h gᵀ has no sign of its own
        signs = np.repeat([1, -1], [d + fewest, max(n_spares(d), fewest)])
        d = len(signs)
        m, size = len(self.totals.edges), len(self.totals.strengths)
        shapes = {
            "pair_intercepts": n_pairs(size // (1 + self.directed), self.directed),
            "vertex_intercepts": size,
            "vertex_effects": (m, size),
        }
        return {
            "vectors": rng.normal(0, d ** (-1 / 6) / np.sqrt(1 + self.directed), (size, d)),
            "loadings": rng.normal(signs, 1, (m, d)) * d ** (-1 / 6) / 2,
            "intercepts": _first_intercepts(self.totals),
            **{name: np.zeros(shape) for name, shape in shapes.items() if name in self.precisions},
        }

    def pruned(self, parameters: Arrays, d: int) -> Arrays:
        """With only the best d components."""
        by_vertex, by_graph = self._shares
        vectors = parameters["vectors"] * by_vertex.reshape(-1, 1) ** 0.5
        kept, scales = best_subset(
            vectors, parameters["loadings"] * by_graph**0.5, self.directed, d
        )
        vectors, loadings = (parameters[name][:, kept] for name in ("vectors", "loadings"))
        return parameters | {"vectors": vectors, "loadings": loadings * scales}

    def adapted(self, parameters: Arrays, rounds: int) -> tuple["BernoulliObjective", Arrays]:
        """One pass: the objective after so many rounds, by MacKay's rule, and its curvature."""
        information, precisions = self.information(parameters), dict(self.precisions)
        for name in precisions.keys() & _ESTIMATED if rounds >= FIRST_ROUNDS else ():
            determined = np.sum(information[name] / (information[name] + precisions[name]))
            estimate = (determined + 1e-3) / (np.sum(parameters[name] ** 2) + 1e-3)
            precisions[name] = float(np.clip(estimate, *_PRECISIONS))
        share = _NOISE_SHARE if rounds else _FIRST_NOISE_SHARE
        objective = replace(self, precisions=precisions, noise_share=share)
        return objective, objective.curvature(parameters, information)

    def model(self, parameters: Arrays, **fields: Any) -> "BernoulliModel":
        vectors, factors = standardized(parameters["vectors"], self.directed)
        strengths = self._lengths(parameters)[1]
        order = np.argsort(-np.abs(factors) * strengths, kind="stable")
        # A component that has all but vanished keeps a prior, so that it has loadings.
        floor = _VANISHED**2 * len(vectors) / (1 + self.directed)
        spreads = np.maximum(np.abs(factors) * strengths, floor)
        penalties = self._strength * strengths**3 / spreads**2 / len(self.totals.edges)
        penalties = np.where(spreads > floor, penalties, floor**-2)
        if "vertex_intercepts" in parameters:
            fields["vertex_intercept"] = parameters["vertex_intercepts"].reshape(
                1 + self.directed, -1
            )
            fields["vertex_penalty"] = np.array(self.precisions["vertex_effects"])
        return BernoulliModel.of_vectors(
            vectors[:, order],
            self.directed,
            loading_penalty=penalties[order],
            usual_edges=np.array(self.totals.edges.mean()),
            non_edges_sampled=np.array(float(self.sampled)),
            pair_intercept=parameters.get("pair_intercepts"),
            **fields,
        )

    @cached_property
    def _strength(self) -> float:
        """Noise of this total variance has about this spectral norm, in the penalty's weights."""
        edges, known = self.totals.edges, np.maximum(self.totals.known, 1)
        n = len(self.totals.strengths) // (1 + self.directed)
        variance = max(np.sum(edges * (1 - edges / known)), 1)
        return self.noise_share * np.sqrt(variance) * (2 * np.sqrt(n) + np.sqrt(len(edges)))

    @cached_property
    def _shares(self) -> tuple[np.ndarray, np.ndarray]:
        """(side, vertex, 1) and (graph, 1). Without these weights, hubs would go unpenalised."""
        edges, degrees = self.totals.edges, sides(self.totals.strengths[:, None], self.directed)
        by_vertex = _halfway(degrees, degrees.mean()) * len(degrees) / degrees.shape[1]
        return by_vertex, _halfway(edges, edges.mean())[:, None] / len(edges)

    def _lengths(self, parameters: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """(side, 1, k) and (k,): the weighted root mean squares of the vectors and loadings."""
        by_vertex, by_graph = self._shares
        squares = by_vertex.mT @ sides(parameters["vectors"], self.directed) ** 2
        return np.sqrt(squares), np.sqrt(by_graph.T @ parameters["loadings"] ** 2)[0]

    def _penalty(self, parameters: Arrays) -> tuple[float, Arrays]:
        (by_vertex, by_graph), (vectors, loadings) = self._shares, self._lengths(parameters)
        uses = 1 if self.directed else 2  # h stands for both h and g
        cubes = uses * np.sum(vectors**3) + np.sum(loadings**3)
        own = {
            "vectors": self._strength * uses * np.vstack(by_vertex * vectors),
            "loadings": self._strength * by_graph * loadings,
        }
        value, precisions = super()._penalty(parameters)
        return value + self._strength * cubes / 3, own | precisions


@dataclass(frozen=True, eq=False, kw_only=True)
class BernoulliModel(LikelihoodModel):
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
        model, n = super().from_dataset(dataset), dataset.sizes["vertex"]
        if (shared := model.pair_intercept) is not None and (
            len(shared) != n_pairs(n, model.directed) or not layout.has_its_vertices(dataset)
        ):
            raise InputError(
                "This fit has an intercept for each pair, and those no longer match its vertices. "
                "Give the whole fit, or embed graphs that have only the vertices you want."
            )
        return model

    def observer(self, torch_device: str | None, sparse: bool) -> Observer:
        large = sparse and len(self.vertices) > MOST_DENSE_VERTICES
        return Observer(True, torch_device, large or bool(self.non_edges_sampled))

    def projection(self, block: Observations) -> tuple[_Ridge, Arrays, tuple[str, ...]]:
        totals, m = block.totals, len(block.totals.edges)
        precisions = {
            "loadings": np.outer(_halfway(totals.edges, self.usual_edges), self.loading_penalty),
            "intercepts": _INTERCEPT_PRECISION,
        }
        parameters = {
            "vectors": self.vectors,
            "loadings": np.zeros((m, self.n_components)),
            "intercepts": _first_intercepts(totals),
            "pair_intercepts": self.pair_intercept,
        }
        if self.vertex_intercept is not None:
            precisions["vertex_effects"] = self.vertex_penalty
            parameters["vertex_intercepts"] = self.vertex_intercept.ravel()
            parameters["vertex_effects"] = np.zeros((m, self.vertex_intercept.size))
        return _Ridge(block.terms, precisions), parameters, tuple(precisions)

    @staticmethod
    def null_losses(totals: Totals) -> np.ndarray:
        density = totals.edges / np.maximum(totals.known, 1)
        return totals.known * (entr(density) + entr(1 - density))

    def to_dataset(self, embedding: Embedding) -> xr.Dataset:
        dataset = super().to_dataset(embedding).assign(intercept=("graph", embedding.intercepts))
        if embedding.effects is None:
            return dataset
        effects = embedding.effects.reshape(len(embedding.effects), -1, len(self.vertices))
        names = np.array(["source", "target"] if self.directed else ["both"], object)
        return dataset.assign(vertex_effect=(("graph", "side", "vertex"), effects), side=names)

    def means(self, fit: xr.Dataset, graphs: np.ndarray, pairs: Pairs) -> np.ndarray:
        loadings, effects = checked(fit, "loadings", "graph", "component"), None
        if self.vertex_intercept is not None:
            effects = checked(fit, "vertex_effect", "graph", "side", "vertex")
            effects = effects.reshape(len(loadings), -1)
        own = loadings, checked(fit, "intercept", "graph"), effects
        return expit(Predictor(self.vectors, *own, self.pair_intercept).at(graphs, pairs))

    @property
    def hub_advice(self) -> str:
        has_effects = self.vertex_intercept is not None
        remedy = "Ask for fewer components" if has_effects else "Add --vertex-effects"
        return f"They describe hubs. {remedy}, or use --loss poisson."

    def warnings(self, loadings: np.ndarray | None) -> list[str]:
        assert loadings is not None
        gone = np.sqrt((loadings**2).mean(axis=0)) < _VANISHED * len(self.vertices)
        if not gone.any():
            return super().warnings(loadings)
        advice = (
            f"Use -d {np.sum(~gone)}." if not gone.all() else "The graphs differ only by noise."
        )
        return [f"The penalty has removed components {listing(np.flatnonzero(gone) + 1)}. {advice}"]


def _by_name(derivatives: Predictor) -> Arrays:
    effects = derivatives.vertex_effects
    return derivatives._asdict() | {
        "vertex_intercepts": None if effects is None else effects.sum(0)
    }


def _first_intercepts(totals: Totals) -> np.ndarray:
    return logit((totals.edges + 0.5) / (totals.known + 1))


def _halfway(sizes: np.ndarray, usual: Any) -> np.ndarray:
    """Between equal weights and weights by size. They average 1."""
    return (1 + sizes / usual) / 2
