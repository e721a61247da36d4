"""What solvers see of graphs. One solver serves the whole collection and a sketch of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from jointembed import progress
from jointembed.blocks.products import BlockProducts, Probe, SquareProducts
from jointembed.embedding.debias import Noise
from jointembed.embedding.objective import Model, Slope, block_terms, solve_loadings
from jointembed.embedding.preparation import Operands
from jointembed.graphs import Passes
from jointembed.runner import Tally, combine

Operator = Callable[[np.ndarray], np.ndarray]


class Problem(Protocol):
    @property
    def n_vertices(self) -> int: ...

    def slope(self, model: Model, fixed: np.ndarray | None = None) -> Slope:
        """`fixed` holds each graph's loadings on the model's fixed components."""

    def loadings(self, model: Model) -> np.ndarray: ...

    def promising_mixes(self, loadings: np.ndarray, gram: np.ndarray) -> list[np.ndarray]:
        """Coefficients over graphs whose mixes of residuals should show the next component."""

    def mixed(self, mix: np.ndarray) -> Operator:
        """Multiplication by Σ_i mix_i A_i."""


@dataclass(frozen=True, eq=False)
class Stack:
    """A few pseudo-graphs in memory. With `noise`, its single-edge graphs follow them."""

    squares: np.ndarray
    mean_mix: np.ndarray  # the coefficients that give the mean graph
    noise: Noise | None = None

    @property
    def n_vertices(self) -> int:
        return self.squares.shape[1]

    def slope(self, model: Model, fixed: np.ndarray | None = None) -> Slope:
        progress.report("fitting the sketch", 0, 0)
        count = len(self.squares)
        own, rest = (None, None) if fixed is None else (fixed[:count], fixed[count:])
        terms = block_terms(model, SquareProducts(self.squares), None, own)
        if self.noise:
            terms = combine([terms, block_terms(model, self.noise, None, rest, self.noise.signs)])
        return Slope.of(model, terms.sums)

    def forms(self, model: Model) -> np.ndarray:
        return SquareProducts(self.squares).apply(model.probe)[0]

    def loadings(self, model: Model) -> np.ndarray:
        forms = self.forms(model)
        if self.noise:
            forms = np.vstack([forms, self.noise.apply(model.probe)[0]])
        return solve_loadings(*model.equations(forms, None), model.ridge)

    def promising_mixes(self, loadings: np.ndarray, gram: np.ndarray) -> list[np.ndarray]:
        """The mean, as in the paper, and the leading principal graph."""
        own = loadings[: len(self.squares)]
        principal = np.linalg.eigh(self._inner_products - own @ gram @ own.T)[1][:, -1]
        return [self.mean_mix, principal] if self.mean_mix.any() else [principal]

    def mixed(self, mix: np.ndarray) -> Operator:
        graph = np.tensordot(mix.astype(self.squares.dtype), self.squares, axes=1)
        return lambda vector: (graph @ vector.astype(graph.dtype)).astype(float)

    def leading(self, count: int) -> "Stack":
        """Only the leading principal graphs."""
        mixes = np.linalg.eigh(self._inner_products)[1][:, -count:]
        return Stack(np.tensordot(mixes.T, self.squares, axes=1), self.mean_mix @ mixes)

    @cached_property
    def _inner_products(self) -> np.ndarray:
        flat = self.squares.reshape(len(self.squares), -1)
        return flat @ flat.T


@dataclass(frozen=True, eq=False)
class WholeCollection:
    """Every evaluation is a pass, which returns only a gradient of (vertex, component)."""

    passes: Passes
    n_vertices: int
    energies: np.ndarray
    centred: bool
    mean: BlockProducts | None  # the mean graph, if the blocks still contain it

    def slope(self, model: Model, fixed: np.ndarray | None = None) -> Slope:
        model, pull_mean = centred_model(model, self.mean)
        sums = self.passes(partial(_terms, model), *(() if fixed is None else [fixed])).sums
        sums["pull"] -= pull_mean(sums["loading_sum"][None])
        return Slope.of(model, sums)

    def loadings(self, model: Model) -> np.ndarray:
        if not model.components.size:
            return np.empty((len(self.energies), 0))
        return self.passes(partial(_loadings, centred_model(model, self.mean)[0])).rows["loadings"]

    def promising_mixes(self, loadings: np.ndarray, gram: np.ndarray) -> list[np.ndarray]:
        """The mean, and the worst-fitted graph, since the principal one would cost many passes."""
        residuals = self.energies - np.einsum("ik,ik->i", loadings @ gram, loadings)
        worst = (np.arange(len(residuals)) == residuals.argmax()).astype(float)
        return [worst] if self.centred else [np.full(len(worst), 1 / len(worst)), worst]

    def mixed(self, mix: np.ndarray) -> Operator:
        def multiply(vector: np.ndarray) -> np.ndarray:
            probe = Probe(vector[:, None])
            image = self.passes(partial(_pull, probe), mix[:, None]).sums["pull"]
            if self.mean:
                image -= self.mean.pull(probe, np.array([[mix.sum()]]))
            return image[:, 0]

        return multiply


def centred_model(model: Model, mean: BlockProducts | None) -> tuple[Model, Callable]:
    """The model that discounts a mean graph left in the blocks, and that graph's pull."""
    if mean is None:
        return model, lambda coefficients: 0.0
    forms, pull = mean.apply(model.probe)
    return replace(model, offset=forms[0]), pull


def _terms(model: Model, operands: Operands, fixed: np.ndarray | None = None) -> Tally:
    return block_terms(model, operands.products, operands.gaps, fixed)


def _loadings(model: Model, operands: Operands) -> Tally:
    equations = model.equations(operands.products.apply(model.probe)[0], operands.gaps)
    return Tally(rows={"loadings": solve_loadings(*equations, model.ridge)})


def _pull(probe: Probe, operands: Operands, mix: np.ndarray) -> Tally:
    return Tally({"pull": operands.products.pull(probe, mix)} if mix.any() else {})
