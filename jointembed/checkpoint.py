"""Named steps whose results outlive an interrupted run."""

from collections.abc import Callable
from typing import Any

Arrays = dict[str, Any]


class Checkpoint:
    """Remembers nothing. `store.checkpoints` has the one that writes to a folder."""

    def load(self, step: str) -> Arrays | None:
        return None

    def save(self, step: str, arrays: Arrays) -> None:
        pass

    def remember(self, step: str, compute: Callable[[], Arrays]) -> Arrays:
        """The step's saved arrays, or else compute and save them."""
        arrays = self.load(step)
        if arrays is None:
            arrays = compute()
            self.save(step, arrays)
        return arrays


NO_CHECKPOINT = Checkpoint()
