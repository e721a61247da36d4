"""The small problem that the driver solves between passes, on a few graphs in its memory."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jointembed import progress
from jointembed.graphs.operators import FullMatrices, SingleEdges
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import multiply
from jointembed.models.least_squares import Evaluation, Objective
from jointembed.reduction import combine
from jointembed.solvers.eigen import Multiply
from jointembed.solvers.variable_projection import VariableProjection

# A share of the total that is too small a decrease for a start to pursue.
ROUGH = 1e-5
_ROUNDS = 10
_MOST_LEADING = 40


class Correction(NamedTuple):
    graphs: SingleEdges
    signs: np.ndarray  # -1 for those that count against the loss


def correction(objective: Objective, graphs: FullMatrices, pair_squares: np.ndarray) -> Correction:
    """Remove the bias that edge noise causes, as heteroskedastic PCA does.

    With X the table of graphs × pairs, the loss depends on XᵀX, and independent edge noise adds
    only to that matrix's diagonal. Taking the excess off again is the same as counting, for each
    pair, a graph with that one edge against the loss.

    `pair_squares` (pair,) are the collection's, in the units of the sketch's `graphs`.
    """
    diagonal, _ = objective.entries
    pairs = Pairs.all(graphs.space)
    fitted = (np.not_equal(*pairs.ends) | diagonal).astype(float)
    outer = pairs.outer(objective.components) * fitted[:, None]
    loadings, response = objective.loadings(graphs), objective.loadings(SingleEdges(pairs, fitted))
    excess = np.zeros(len(pairs))
    for _ in range(_ROUNDS):  # the loadings' moments are themselves inflated by the noise
        moments = loadings.T @ loadings - (response.T * excess) @ response
        excess = pair_squares - np.einsum("pk,pk->p", outer @ moments, outer)
    return Correction(SingleEdges(pairs, np.sqrt(np.abs(excess))), -np.sign(excess))


@dataclass(frozen=True, eq=False)
class SketchProblem:
    """Orthonormal mixes in memory, as a `Problem`. A `correction`'s graphs follow them."""

    graphs: FullMatrices
    mean_mix: np.ndarray  # the coefficients that give the mean graph; zero if centred
    correction: Correction | None = None

    def __len__(self) -> int:
        return len(self.graphs.matrices)

    @property
    def vector_length(self) -> int:
        return self.graphs.space.vector_length

    def evaluate(self, objective: Objective, fixed: np.ndarray | None = None) -> Evaluation:
        progress.report("fitting the sketch", 0, 0)
        own, rest = (None, None) if fixed is None else (fixed[: len(self)], fixed[len(self) :])
        terms = objective.terms(self.graphs, own)
        if self.correction:
            graphs, signs = self.correction
            terms = combine([terms, objective.terms(graphs, rest, signs)])
        return objective.evaluate(terms)

    def loadings(self, objective: Objective) -> np.ndarray:
        extra = [self.correction.graphs] if self.correction else []
        return np.vstack([objective.loadings(graphs) for graphs in (self.graphs, *extra)])

    def starting_mixes(self, loadings: np.ndarray, gram: np.ndarray) -> list[np.ndarray]:
        """The mean, as in the paper, and the leading principal graph."""
        own = loadings[: len(self)]
        principal = np.linalg.eigh(self._inner_products - own @ gram @ own.T)[1][:, -1]
        return [self.mean_mix, principal] if self.mean_mix.any() else [principal]

    def mixed(self, coefficients: np.ndarray) -> Multiply:
        squares = self.graphs.matrices
        graph = (coefficients.astype(squares.dtype) @ self._flat).reshape(squares.shape[1:])
        return lambda vector: multiply(graph, vector.astype(graph.dtype), self.graphs.space)

    def leading(self, count: int) -> "SketchProblem":
        """Only the leading principal graphs."""
        if count >= len(self):
            return self
        axes = self._principal_axes[:, -count:]
        squares = np.tensordot(axes.T, self.graphs.matrices, axes=1)
        return SketchProblem(replace(self.graphs, matrices=squares), self.mean_mix @ axes)

    @cached_property
    def _principal_axes(self) -> np.ndarray:
        return np.linalg.eigh(self._inner_products)[1]

    @cached_property
    def _inner_products(self) -> np.ndarray:
        return self._flat @ self._flat.T

    @property
    def _flat(self) -> np.ndarray:
        return self.graphs.matrices.reshape(len(self), -1)


def joint_start(search: VariableProjection, d: int) -> np.ndarray:
    """A greedy fit. Of many mixes, the leading few take it most of the way for less."""
    problem = search.problem
    assert isinstance(problem, SketchProblem)
    rough = replace(search, tolerance=max(search.tolerance, ROUGH), thorough=False)
    few = replace(rough, problem=problem.leading(min(d, _MOST_LEADING) + 1))
    start = few.greedy(d).x
    if len(problem) <= 2 * d:
        return start
    some = problem.leading(min(max(len(problem) // 3, d), 3 * d) + 1)
    return replace(search, problem=some, tolerance=max(search.tolerance, ROUGH / 3)).joint(start).x
