"""The arithmetic that a fit asks of a block, for each way of holding graphs.

Given vectors h_k, `apply` returns the forms h_kᵀ A_i h_k, and a function that takes a
coefficient c_ik for each form to the vectors Σ_i c_ik A_i h_k.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from jointembed.blocks.pairs import diagonal_pairs, triangle, unpack
from jointembed.blocks.tiles import thin_product

Pull = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Probe:
    """Vectors, with the layouts that blocks want, each built once where it is used."""

    vectors: np.ndarray  # (vertex, k)

    def __reduce__(self) -> tuple:
        return Probe, (self.vectors,)

    @cached_property
    def outer(self) -> np.ndarray:
        """(pair, k): each h hᵀ, packed, with off-diagonal pairs counted twice."""
        n = len(self.vectors)
        rows, cols = triangle(n)
        single = self.vectors.astype(np.float32)
        outer = (2 * single).take(rows, axis=0)
        outer *= single.take(cols, axis=0)
        outer[diagonal_pairs(n)] /= 2
        return outer

    @cached_property
    def padded(self) -> np.ndarray:
        """In float32, with one column or an even number, since each width is compiled apart."""
        n, k = self.vectors.shape
        padded = np.zeros((n, k + k % 2 * (k > 1)), np.float32)
        padded[:, :k] = self.vectors
        return padded


class Products(Protocol):
    def apply(self, probe: Probe) -> tuple[np.ndarray, Pull]: ...


class BlockProducts(ABC):
    """Products whose two halves share no work, so that either can be had alone."""

    @abstractmethod
    def forms(self, probe: Probe) -> np.ndarray: ...

    @abstractmethod
    def pull(self, probe: Probe, coefficients: np.ndarray) -> np.ndarray: ...

    def apply(self, probe: Probe) -> tuple[np.ndarray, Pull]:
        return self.forms(probe).astype(float), partial(self.pull, probe)


@dataclass(frozen=True, eq=False)
class PackedProducts(BlockProducts):
    """Matrix products with a float32 (graph, pair) table, which may be a SciPy sparse array."""

    table: Any

    def forms(self, probe: Probe) -> np.ndarray:
        return self._product(self.table, probe.outer)

    def pull(self, probe: Probe, coefficients: np.ndarray) -> np.ndarray:
        graphs = zip(self.combine(coefficients), probe.vectors.T, strict=True)
        return np.stack([unpack(graph, len(h)) @ h for graph, h in graphs], axis=1)

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """(k, pair): the graphs Σ_i c_ik A_i."""
        scale = float32_scale(coefficients)
        combined = self.left_product((coefficients.T / scale).astype(np.float32))
        return combined if scale == 1 else combined * np.float64(scale)

    def left_product(self, rows: np.ndarray) -> np.ndarray:
        return self._product(np.ascontiguousarray(rows), self.table)

    def _product(self, left: Any, right: Any) -> np.ndarray:
        return thin_product(left, right) if isinstance(self.table, np.ndarray) else left @ right


@dataclass(frozen=True, eq=False)
class SquareProducts:
    """A few full matrices, for which one product gives both the forms and their gradient."""

    squares: np.ndarray  # (graph, row, col)

    def apply(self, probe: Probe) -> tuple[np.ndarray, Pull]:
        count, n, _ = self.squares.shape
        vectors = np.ascontiguousarray(probe.vectors, self.squares.dtype)
        images = thin_product(self.squares.reshape(count * n, n), vectors).reshape(count, n, -1)
        images = np.ascontiguousarray(images.transpose(2, 0, 1))

        def pull(coefficients: np.ndarray) -> np.ndarray:
            rows = np.ascontiguousarray(coefficients.T, images.dtype)
            return (rows[:, None, :] @ images)[:, 0].T.astype(float)

        return (images @ vectors.T[:, :, None])[:, :, 0].T.astype(float), pull


def float32_scale(coefficients: np.ndarray) -> float:
    """A divisor that keeps products of these with weights inside float32's range."""
    largest = float(np.abs(coefficients).max(initial=0))
    return 1.0 if largest == 0 or 1e-4 < largest < 1e4 else largest
