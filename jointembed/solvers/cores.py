"""The graphs as seen within a subspace of the vertices, where they are small enough for memory.

For an orthonormal basis V (vertex, r), the components V·C fit the graphs A_i just as their
*coordinates* C fit the *cores* Vᵀ A_i V. Directed graphs have a basis for each side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from jointembed.graphs.operators import FullMatrices
from jointembed.graphs.pairs import sides
from jointembed.graphs.passes import Passes
from jointembed.graphs.products import PreparedBlock, Vectors
from jointembed.graphs.space import square_space
from jointembed.models.least_squares import Entries
from jointembed.reduction import Rows, Sum
from jointembed.solvers.eigen import orthonormal

# How many self-loops are left out of the loss exactly, if the others can be imputed and if not.
_FEW_LOOPS, _MANY_LOOPS = 256, 4096
_BATCH_ENTRIES = 2**20
_CACHED_ROWS = 256


class Fitted(NamedTuple):
    """The last fit, whose values stand in for the entries that are not in the loss."""

    components: np.ndarray
    loadings: np.ndarray


@dataclass(frozen=True, eq=False)
class CoreEntries:
    """`Entries` for coordinates, without the self-loops of some vertices."""

    rows: np.ndarray  # (side, those vertices, r) of the basis
    directed: bool
    diagonal: bool = False

    def gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        x, y = self._lifted(left), self._lifted(right)
        loops = (x[0] * x[-1]).T @ (y[0] * y[-1])
        return Entries(True, self.directed).gram(left, right) - len(x) ** 2 * loops

    def products(
        self, components: np.ndarray, coefficients: np.ndarray, vectors: np.ndarray
    ) -> np.ndarray:
        x, y = self._lifted(components), self._lifted(vectors)[::-1]
        loops = self.rows.mT @ ((x[0] * x[-1]) @ coefficients * y)
        whole = Entries(True, self.directed).products(components, coefficients, vectors)
        return whole - len(x) * loops.reshape(vectors.shape)

    def _lifted(self, coordinates: np.ndarray) -> np.ndarray:
        return self.rows @ sides(coordinates, self.directed)


class Subspace(NamedTuple):
    basis: np.ndarray  # (side, vertex, r), in the float32 that the products used
    cores: np.ndarray  # (graph or mix, r, r)
    matrix: np.ndarray | None  # (graph, mix): orthonormal, if the cores are those of mixes

    @classmethod
    def spanning(
        cls,
        directions: np.ndarray,
        passes: Passes,
        matrix: np.ndarray | None,
        impute: Fitted | None,
    ) -> "Subspace":
        """One pass. `directions` are (vertex, k), and `impute` is for missing pairs."""
        each = [orthonormal(side) for side in sides(directions, passes.directed)]
        basis = np.array(each, np.float32)
        vectors = Vectors(basis.reshape(len(directions), -1))
        function: Callable = partial(_cores if matrix is None else _mixed_cores, vectors)
        rows = [np.arange(passes.n_graphs) if matrix is None else matrix]
        if impute:
            function = partial(_imputed, function, impute.components)
            rows = [impute.loadings, *rows]
        return cls(basis, passes(function, *rows)[0], matrix)

    @property
    def directed(self) -> bool:
        return len(self.basis) == 2

    def coordinates(self, components: np.ndarray) -> np.ndarray:
        return np.vstack(self.basis.mT @ sides(components, self.directed))

    def lifted(self, coordinates: np.ndarray) -> np.ndarray:
        return np.vstack(self.basis @ sides(coordinates, self.directed))

    def quadratic_forms(self, coordinates: np.ndarray) -> np.ndarray:
        return FullMatrices(
            self.cores, square_space(self.cores.shape[1], self.directed)
        ).quadratic_forms(Vectors(coordinates))

    def without_diagonal(self, fitted: Fitted | None) -> tuple[np.ndarray, Entries]:
        """The cores and entries of a loss that leaves out self-loops.

        Leaving out all of them would make every step of a solve cost as much as the basis is long.
        It matters only at vertices of high leverage. The others stay in the loss, and with their
        `fitted` values they have no residual, so that the rounds end at the true optimum.
        """
        basis, cores = self.basis, self.cores
        leverage = np.einsum("svr,svr->sv", basis, basis)
        count = max(_FEW_LOOPS if fitted else _MANY_LOOPS, 4 * basis.shape[2])
        chosen = np.argsort(-leverage[0] * leverage[-1])[:count]
        if fitted and count < basis.shape[1]:
            x = sides(fitted.components, self.directed)
            loops = (len(x) * x[0] * x[-1]).T.astype(np.float32, order="C")
            loops[:, chosen] = 0
            each = np.zeros((len(loops), *cores.shape[1:]))
            for start in range(0, basis.shape[1], _CACHED_ROWS):
                rows = slice(start, start + _CACHED_ROWS)
                each += basis[0, rows].T @ (loops[:, rows, None] * basis[-1, rows])
            loadings = fitted.loadings if self.matrix is None else self.matrix.T @ fitted.loadings
            cores = cores + np.tensordot(loadings, each, axes=1)
        # A shade short, or the basis's rounding could make a Gram matrix indefinite.
        rows = basis[:, chosen].astype(float) * (1 - 2e-7)
        return cores, cast(Entries, CoreEntries(rows, self.directed))


def _cores(basis: Vectors, block: PreparedBlock, positions: np.ndarray) -> Rows:
    return Rows(block.cores(basis, slice(0, len(positions))))


def _mixed_cores(basis: Vectors, block: PreparedBlock, matrix: np.ndarray) -> Sum:
    """A few graphs at a time, since a graph with few edges is smaller than its core."""
    size = max(_BATCH_ENTRIES // basis.values.shape[1] ** 2, 1)
    batches = (slice(start, start + size) for start in range(0, len(matrix), size))
    return Sum(sum(np.tensordot(matrix[b].T, block.cores(basis, b), axes=1) for b in batches))


def _imputed(
    function: Callable,
    components: np.ndarray,
    block: PreparedBlock,
    loadings: np.ndarray,
    *rows: np.ndarray,
) -> tuple:
    return function(block.imputed(components, loadings), *rows)
