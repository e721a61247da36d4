"""The two ways to run the solvers on a collection: through a sketch, or directly."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jointembed.blocks import SparseBlock, totals
from jointembed.checkpoint import Arrays, Checkpoint
from jointembed.embedding.ascent import Summit
from jointembed.embedding.data import Data
from jointembed.embedding.preparation import LARGEST_WEIGHT
from jointembed.embedding.solvers import Solver, ridge_for
from jointembed.errors import InputError
from jointembed.settings.embedding import EmbedSettings

# Small steps add up, so a final solve goes on until one gains this share of the tolerance.
CARE = 1 / 30
# Below this relative loss, float32 rounding decides what a further step seems to gain.
_SMALLEST_LOSS = 1e-4
# The share of a graph's energy that float32 rounding can account for.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Solution:
    components: np.ndarray
    found: Arrays  # from `Data.visit` with these components
    converged: bool


class Search(ABC):
    """Every step that reads data is saved, so that a run that resumes repeats none."""

    default_max_passes: int

    def __init__(self, data: Data, settings: EmbedSettings, checkpoint: Checkpoint) -> None:
        self.data = data
        self.settings = settings
        self.diagonal = settings.diagonal == "fit"
        self._checkpoint = checkpoint
        self._steps = 0
        self.measures = self._remember(self._first_pass)
        self.total = check_energy(self.measures["energy"], data.preparation.mean)

    @abstractmethod
    def _first_pass(self) -> Arrays: ...

    @abstractmethod
    def greedy(self, d: int) -> Solution: ...

    @abstractmethod
    def joint(self, d: int, start: np.ndarray | None = None) -> Solution: ...

    @abstractmethod
    def grown(self, d: int) -> list[np.ndarray]:
        """Rough joint fits with 1..d components, each started from the one before."""

    @property
    def out_of_passes(self) -> bool:
        return self.data.passes.count >= (self.settings.max_passes or self.default_max_passes)

    def _remember(self, compute: Callable[[], Arrays]) -> Arrays:
        self._steps += 1
        step, passes = f"{type(self).__name__}-{self._steps}", self.data.passes
        saved = self._checkpoint.remember(step, lambda: {**compute(), "passes": passes.count})
        passes.count = int(saved["passes"])
        return saved

    def _climb(self, climb: Callable[[], Summit]) -> Summit:
        saved = self._remember(lambda: climb()._asdict())
        return Summit(saved["vectors"], float(saved["gain"]), bool(saved["converged"]))

    def _negligible(self, relative_loss: float) -> float:
        """The share of the total energy that is too small a gain to go on for."""
        return self.settings.tolerance * max(relative_loss, _SMALLEST_LOSS)

    def _grow(self, solver: Solver, d: int, total: float) -> list[np.ndarray]:
        def add_one(solver: Solver, components: np.ndarray) -> Summit:
            return solver.joint(solver.extend(components).vectors)

        fits, loss = [solver.no_components()], 1.0
        for _ in range(d):
            rough = replace(solver, enough=self._negligible(loss) * total, ridge=ridge_for(loss))
            summit = self._climb(partial(add_one, rough, fits[-1]))
            fits.append(summit.vectors)
            loss = 1 - summit.gain / total
        return fits[1:]


def check_energy(energies: np.ndarray, mean: SparseBlock | None) -> float:
    """The total energy, if there is any to fit."""
    total = float(energies.sum())
    if mean is not None and energies.max() < _ROUNDING * totals.energies(mean)[0]:
        raise InputError("The graphs are all the same, so centring leaves nothing to embed.")
    if total == 0:
        raise InputError(
            "Every graph is empty, so there is nothing to embed. "
            "Self-loops count only with --diagonal fit, and weights under 1e-38 as zero."
        )
    if energies.max() < LARGEST_WEIGHT**-2:
        raise InputError(f"All weights are under {1 / LARGEST_WEIGHT:g}. Rescale them.")
    return total
