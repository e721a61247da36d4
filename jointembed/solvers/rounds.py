"""The loop that the iterative fits share, and the reasons for which they stop.

Reading the graphs is what a fit costs, so the loop is built around that. In each round the fit asks
for a reading, gets the answer, and does in memory all that the answer allows. A fit never makes
these passes itself, which is how `folds` can answer several fits with one pass.
"""

from abc import ABC, abstractmethod
from enum import StrEnum
from typing import Any, Protocol

from jointembed.graphs.passes import Passes


class StopReason(StrEnum):
    """Why an iteration ended. A checkpoint gives it back as text, so compare it with `==`."""

    CONVERGED = "converged"  # going on would gain less than the tolerance
    OUT_OF_PASSES = "out of passes"
    OUT_OF_STEPS = "out of steps"  # or of rounds, where their number is limited


class PassRequest(Protocol):
    """What a fit wants to learn from the graphs. It usually takes one pass."""

    def answer(self, passes: Passes) -> Any:
        """Read the graphs, as a `Passes.step`, so that a run that resumes need not."""


class IterativeFit(ABC):
    """A fit in progress, which holds all that it carries from one round to the next."""

    stop_reason: StopReason | None = None  # None for as long as the fit wants to go on

    @abstractmethod
    def next_request(self) -> PassRequest:
        """What the fit wants to learn next."""

    @abstractmethod
    def absorb(self, answer: Any) -> None:
        """Take in the answer to the last request, and set `stop_reason` if that ends the fit."""


def run_rounds(fit: IterativeFit, passes: Passes) -> StopReason:
    """Answer the fit's requests until it has a reason to stop."""
    while fit.stop_reason is None:
        request = fit.next_request()
        fit.absorb(request.answer(passes))
    return fit.stop_reason
