"""A sketch: a few mixes of the graphs, which stand in for all of them between passes.

With X the table of graphs × pairs and S some *coefficients* of graphs × mixes, the rows of SᵀX are
graphs too. If S is orthonormal, any components explain at most as much of those as of the
collection, and just as much wherever S spans the loadings. So each pass finds the loadings on the
latest components, and adds them to S as a new *set* of columns.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.graphs.passes import Passes
from jointembed.graphs.products import PreparedBlock
from jointembed.graphs.space import PairSpace
from jointembed.models.least_squares import Projection, SquaredLoss
from jointembed.reduction import ByGraph

# The sets that a sketch holds. More save passes, and cost memory and time between passes.
_SETS_KEPT = 3

# The most matrix entries in the sketches that the driver holds, at about 16 bytes each. Higher
# limits save passes on larger graphs, and take more memory. A sketch of sparse graphs is dense
# nonetheless, so they are allowed only a small, fixed cost.
DENSE_SKETCH_ENTRIES = 2**27
SPARSE_SKETCH_ENTRIES = 2**23
# Within those limits, a subspace is still preferred to a sketch that is large in itself,
_SMALL_SKETCH_ENTRIES = 2**25
# and has more than one entry for so many bytes of the collection,
_BYTES_FOR_AN_ENTRY = 64
# if there are so many vertices for each component that a subspace is much smaller than a graph.
_VERTICES_FOR_A_COMPONENT = 30

# Up to so many graphs, and entries in all, the sketch is the graphs themselves. Higher limits save
# rounds, and make each step between passes dearer.
_FEW_GRAPHS = 200
_FEW_ENTRIES = 10**6
# A new direction whose squared length is below this is dropped. Lower keeps more of them, and
# magnifies the float32 rounding in their mixes.
_SHORTEST_SQUARED = 1e-7


class SketchUpdate(NamedTuple):
    """The answer to a `SketchRequest`."""

    projection: Projection
    coefficients: ByGraph  # (graph, mix): the new columns of S
    mixes: np.ndarray | None  # (mix, pair): their mixes, if there are any


class SketchRequest(NamedTuple):
    """A pass that projects the graphs on to some components, and makes new mixes of them.

    The new columns of S are the loadings times the `whitener`, and then the `given_coefficients`.
    """

    loss: SquaredLoss
    whitener: np.ndarray  # (component, mix)
    given_coefficients: np.ndarray  # (graph, mix)

    @classmethod
    def without_mixes(cls, loss: SquaredLoss, n_graphs: int) -> "SketchRequest":
        """A request for the loadings alone, which costs half as much."""
        return cls(loss, np.empty((loss.n_components, 0)), np.empty((n_graphs, 0)))

    def answer(self, passes: Passes) -> SketchUpdate:
        task = partial(update, self.loss, self.whitener)
        return passes.step(SketchUpdate, lambda: passes(task, self.given_coefficients))


def update(
    loss: SquaredLoss, whitener: np.ndarray, block: PreparedBlock, given_coefficients: np.ndarray
) -> SketchUpdate:
    """A pass: one block's part of the answer to a `SketchRequest`."""
    equations = loss.equations(block)
    loadings = equations.solve(loss.ridge)
    coefficients = new_coefficients(loadings, whitener, given_coefficients)
    mixes = None
    if coefficients.size:
        mixes = block.imputed(loss.components, loadings).mix(coefficients)
    return SketchUpdate(equations.projection(), coefficients, mixes)


def new_coefficients(loadings: np.ndarray, whitener: np.ndarray, given: np.ndarray) -> np.ndarray:
    """(graph, mix): the columns of S that a request adds."""
    # Rounded here, so that the driver knows the very coefficients that the float32 product used.
    whitened = (loadings @ whitener).astype(np.float32)
    return np.hstack([whitened, given], dtype=float)


def whitener_for(loadings: np.ndarray) -> np.ndarray:
    """(k, k): takes loadings like these to nearly orthonormal columns.

    Loadings may be nearly proportional, and float32 would then not keep their mixes apart.
    """
    values, vectors = np.linalg.eigh(loadings.T @ loadings)
    # A direction that the loadings all but lack is not magnified without bound.
    floor = 1e-10 * values[-1] if values[-1] > 0 else 1.0
    return vectors / np.sqrt(np.maximum(values, floor))


@dataclass(frozen=True, eq=False)
class Sketch:
    """Mixes of the graphs in sets, the newest first. The last mix is the mean graph."""

    coefficients: np.ndarray  # (graph, mix): S
    mixes: np.ndarray  # (mix, pair): SᵀX
    set_size: int
    exact: bool  # whether S is the identity, so that the mixes are the graphs themselves
    imputed: bool  # whether pairs are missing, so that the mixes hold fitted values for them

    def request(self, loss: SquaredLoss, loadings: np.ndarray, total: float) -> SketchRequest:
        """The pass that adds a set for the loss's components.

        `loadings` (any graphs, k) are a guess at those that the pass will find, and serve only to
        whiten them. They are for a collection scaled from its `total` sum of squares to 1.
        """
        if self.exact:
            whitener = np.empty((loss.n_components, 0))
        else:
            whitener = whitener_for(loadings) / np.sqrt(total)
        # The imputed values change with the components, so the earlier mixes are made again.
        remade = self._kept(loss.n_components) if self.imputed else np.empty(0, int)
        return SketchRequest(loss, whitener, self.coefficients[:, remade])

    def updated(self, answer: SketchUpdate) -> "Sketch":
        """The sketch with the answer's mixes in front, and without its own oldest."""
        if answer.mixes is None:
            return self
        d = answer.projection.loadings.shape[1]
        kept = np.empty(0, int) if self.imputed else self._kept(d)
        coefficients = np.hstack([answer.coefficients, self.coefficients[:, kept]])
        # Row by row, since indexing would copy them all once more.
        mixes = np.vstack([answer.mixes, *(self.mixes[row] for row in kept)], dtype=np.float32)
        return Sketch(coefficients, mixes, d, self.exact, self.imputed)

    def orthonormal_mixes(self, total: float) -> tuple[np.ndarray, np.ndarray]:
        """Mixes with the same span and orthonormal coefficients, over the root of the `total`.

        Gives those mixes (mix, pair) in float32, and the mean graph's coordinates (mix,) in them.
        """
        if self.exact:
            change_of_basis = self.coefficients
            mixes = (self.mixes / np.sqrt(total)).astype(np.float32)
        else:
            change_of_basis = _orthonormaliser(
                self.coefficients.T @ self.coefficients, self.set_size
            )
            scaled = (change_of_basis.T / np.sqrt(total)).astype(np.float32)
            mixes = scaled @ self.mixes.astype(np.float32, copy=False)
        return mixes, self.coefficients.mean(axis=0) @ change_of_basis

    def _kept(self, d: int) -> np.ndarray:
        """The positions of the mixes that stay when a set of d is added."""
        positions = np.arange(len(self.mixes))
        if self.exact:
            return positions
        newest = positions[:-1][: (_SETS_KEPT - 1) * d]
        return np.append(newest, positions[-1])


def first_coefficients(n_graphs: int, space: PairSpace, d: int, seed: int) -> np.ndarray:
    """(graph, mix): d columns of random signs and the mean; or, of few graphs, the identity."""
    n_rows, n_cols = space.shape
    few = min(_FEW_GRAPHS, _FEW_ENTRIES // (n_rows * n_cols))
    if n_graphs <= max(few, (_SETS_KEPT + 1) * d):
        return np.eye(n_graphs)
    signs = np.random.default_rng(seed).integers(0, 2, (n_graphs, d)) * 2.0 - 1
    return np.hstack([signs, np.ones((n_graphs, 1))]) * unit_column_entry(n_graphs)


def unit_column_entry(n_graphs: int) -> float:
    """About 1 / √n_graphs. It is a power of 2, so that float32 holds it exactly."""
    return 0.5 ** round(np.log2(n_graphs) / 2)


def sketches_that_fit(passes: Passes, d: int) -> int:
    """How many sketches for d components the driver may hold at once."""
    limit = SPARSE_SKETCH_ENTRIES if passes.sparse else DENSE_SKETCH_ENTRIES
    return limit // _n_entries(passes.space, d)


def sketch_suits(passes: Passes, d: int) -> bool:
    """Whether a sketch fits in memory, and is a better way than a subspace."""
    if sketches_that_fit(passes, d) == 0:
        return False
    if passes.sparse:
        return True
    modest = max(_SMALL_SKETCH_ENTRIES, passes.nbytes // _BYTES_FOR_AN_ENTRY)
    few_vertices = max(passes.space.shape) < _VERTICES_FOR_A_COMPONENT * d
    return few_vertices or _n_entries(passes.space, d) <= modest


def _n_entries(space: PairSpace, d: int) -> int:
    n_rows, n_cols = space.shape
    return (_SETS_KEPT * d + 1) * n_rows * n_cols


def _orthonormaliser(gram: np.ndarray, set_size: int) -> np.ndarray:
    """T such that S T is orthonormal, given the `gram` SᵀS.

    It is block Gram-Schmidt, a set at a time, so that the newest set keeps its span whole and
    older ones add only what is clearly new.
    """
    lengths = np.sqrt(gram.diagonal())
    candidates = np.diag(1 / np.where(lengths > 0, lengths, 1))
    basis = candidates[:, :0]
    for start in range(0, len(gram), set_size):
        fresh = candidates[:, start : start + set_size]
        for _ in range(2):  # the second time removes the rounding errors of the first
            fresh = fresh - basis @ (basis.T @ gram @ fresh)
        values, vectors = np.linalg.eigh(fresh.T @ gram @ fresh)
        is_new = values > _SHORTEST_SQUARED
        basis = np.hstack([basis, fresh @ vectors[:, is_new] / np.sqrt(values[is_new])])
    return basis
