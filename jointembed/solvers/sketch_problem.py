"""The small problem that the driver solves between passes, on a few graphs in its memory."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jointembed import progress
from jointembed.graphs.operators import FullMatrices, SingleEdges
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import multiply
from jointembed.models.least_squares import Evaluation, SquaredLoss
from jointembed.reduction import combine
from jointembed.solvers.eigen import Multiply
from jointembed.solvers.variable_projection import VariableProjection

# The tolerance of a search that only gives a start, as a share of the total. Smaller gives better
# starts, in more steps.
ROUGH_TOLERANCE = 1e-5
# The iterations that estimate the noise. More come nearer to the fixed point, and cost time.
_NOISE_ITERATIONS = 10
# The most principal graphs on which a greedy start is made. More make it better, and slower.
_MOST_PRINCIPAL_GRAPHS = 40


class NoiseCorrection(NamedTuple):
    """A graph for each pair, with only that edge, to be counted for or against the loss."""

    graphs: SingleEdges
    signs: np.ndarray  # (pair,): -1 for those that count against it


def noise_correction(
    loss: SquaredLoss, graphs: FullMatrices, pair_squares: np.ndarray
) -> NoiseCorrection:
    """Remove the bias that edge noise causes, as heteroskedastic PCA does.

    With X the table of graphs × pairs, the loss depends on XᵀX, and independent edge noise adds
    only to that matrix's diagonal. The excess at a pair is its sum of squares less that of its
    fitted values. Taking it off again is the same as counting a graph with that one edge, of weight
    √excess, against the loss.

    `pair_squares` (pair,) are the collection's, in the units of the sketch's `graphs`.
    """
    pairs = Pairs.all(graphs.space)
    in_loss = np.ones(len(pairs))
    if loss.entries.omits_loops:
        in_loss[graphs.space.loop_ids()] = 0
    outer = pairs.outer(loss.components) * in_loss[:, None]
    loadings = loss.loadings(graphs)
    edge_loadings = loss.loadings(SingleEdges(pairs, in_loss))  # (pair, component)
    excess = np.zeros(len(pairs))
    for _ in range(_NOISE_ITERATIONS):  # the loadings' moments are themselves inflated by the noise
        moments = loadings.T @ loadings - (edge_loadings.T * excess) @ edge_loadings
        excess = pair_squares - np.einsum("pk,pk->p", outer @ moments, outer)
    return NoiseCorrection(SingleEdges(pairs, np.sqrt(np.abs(excess))), -np.sign(excess))


@dataclass(frozen=True, eq=False)
class SketchProblem:
    """Orthonormal mixes in memory, as a `LeastSquaresProblem`.

    Loadings have a row for each mix, and then one for each graph of the `correction`.
    """

    graphs: FullMatrices
    mean_mix: np.ndarray  # the coefficients that give the mean graph; zero if centred
    correction: NoiseCorrection | None = None

    def __len__(self) -> int:
        return len(self.graphs.matrices)

    def evaluate(self, loss: SquaredLoss, fixed_loadings: np.ndarray | None = None) -> Evaluation:
        progress.report("fitting the sketch", 0, 0)
        if self.correction is None:
            return loss.evaluate(loss.terms(self.graphs, fixed_loadings))
        of_mixes = of_edges = None
        if fixed_loadings is not None:
            of_mixes, of_edges = np.split(fixed_loadings, [len(self)])
        mix_terms = loss.terms(self.graphs, of_mixes)
        edge_terms = loss.terms(self.correction.graphs, of_edges, self.correction.signs)
        return loss.evaluate(combine([mix_terms, edge_terms]))

    def loadings(self, loss: SquaredLoss) -> np.ndarray:
        loadings = loss.loadings(self.graphs)
        if self.correction is None:
            return loadings
        return np.vstack([loadings, loss.loadings(self.correction.graphs)])

    def curve(self, loss: SquaredLoss) -> np.ndarray:
        """(component,): what the first 1, 2, ... components explain of the mixes."""
        return loss.equations(self.graphs).curve()

    def starting_mixes(self, loadings: np.ndarray, gram: np.ndarray) -> list[np.ndarray]:
        """The mean of the residuals, and their leading principal graph."""
        of_mixes = loadings[: len(self)]
        residual_products = self._inner_products - of_mixes @ gram @ of_mixes.T
        principal = np.linalg.eigh(residual_products).eigenvectors[:, -1]
        return [self.mean_mix, principal] if self.mean_mix.any() else [principal]

    def mixed(self, coefficients: np.ndarray) -> Multiply:
        space, dtype = self.graphs.space, self.graphs.matrices.dtype
        matrix = (coefficients.astype(dtype) @ self._table).reshape(space.shape)
        return lambda vector: multiply(matrix, vector.astype(dtype), space)

    def leading(self, count: int) -> "SketchProblem":
        """The problem of only the `count` leading principal graphs."""
        if count >= len(self):
            return self
        axes = self._principal_axes[:, -count:]
        matrices = np.tensordot(axes.T, self.graphs.matrices, axes=1)
        return SketchProblem(replace(self.graphs, matrices=matrices), self.mean_mix @ axes)

    @cached_property
    def _principal_axes(self) -> np.ndarray:
        return np.linalg.eigh(self._inner_products).eigenvectors

    @cached_property
    def _inner_products(self) -> np.ndarray:
        return self._table @ self._table.T

    @property
    def _table(self) -> np.ndarray:
        """(mix, entry)."""
        return self.graphs.matrices.reshape(len(self), -1)


def joint_start(search: VariableProjection, d: int) -> np.ndarray:
    """(vertex, d): a start for a joint search on a `SketchProblem`.

    It is a greedy fit to about d principal graphs. Where there are many more mixes, a joint fit to
    a third of them follows, whose steps take it most of the way for less.
    """
    problem = search.problem
    assert isinstance(problem, SketchProblem)
    few = problem.leading(min(d, _MOST_PRINCIPAL_GRAPHS) + 1)
    tolerance = max(search.tolerance, ROUGH_TOLERANCE)
    start = replace(search, problem=few, tolerance=tolerance, thorough=False).greedy(d).components
    if len(problem) <= 2 * d:
        return start
    more = problem.leading(min(max(len(problem) // 3, d), 3 * d) + 1)
    tolerance = max(search.tolerance, ROUGH_TOLERANCE / 3)
    return replace(search, problem=more, tolerance=tolerance).joint(start).components
