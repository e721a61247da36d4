"""The arrays that a comparison fills in, declared once for the workers and for the result."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.trial import BIN_EDGES, MOST_SHOWN, SINGULAR_VALUES
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.passes import Arrays
from jointembed.verbs import METRICS

_RUN = ("graph", "method", "rank")
_EXAMPLE_RUN = ("example", "method", "rank")
_SQUARE = ("shown_row", "shown_col")


class Variable(NamedTuple):
    dims: tuple[str, ...]
    blank: Any = np.float32("nan")  # where there is nothing to record; it gives the type too


# Recorded for every repeat.
OUTCOMES = {
    **dict.fromkeys(METRICS, Variable(_RUN, np.nan)),
    "reason": Variable(_RUN, np.array("", object)),
    "test_pairs": Variable(("graph",), 0),
    "test_edges": Variable(("graph",), 0),
}
# Recorded for the first repeat, under the setting that asks for them.
_DETAILS = {
    "top": {
        "top_source": Variable((*_RUN, "place"), np.int32(-1)),
        "top_target": Variable((*_RUN, "place"), np.int32(-1)),
        "top_score": Variable((*_RUN, "place")),
    },
    "embeddings": {"vertex_embedding": Variable((*_RUN, "vertex", "dimension"))},
    "curves": {"training_loss": Variable(("graph", "rank", "epoch"))},
    "examples": {
        "example_vertex": Variable(("example", "shown_row"), 0),
        "example_input": Variable(("example", *_SQUARE)),
        "example_tested": Variable(("example", *_SQUARE), False),
        "example_singular_values": Variable(("example", "order")),
        "example_scores": Variable((*_EXAMPLE_RUN, *_SQUARE)),
        "example_histogram": Variable((*_EXAMPLE_RUN, "is_edge", "score"), 0),
        "example_embedding": Variable((*_EXAMPLE_RUN, "shown_row", "dimension")),
        "example_training_loss": Variable(("example", "rank", "epoch")),
    },
}


@dataclass(frozen=True)
class Variables:
    settings: LinkSettings
    n_vertices: int

    @cached_property
    def details(self) -> dict[str, Variable]:
        asked = (group for option, group in _DETAILS.items() if getattr(self.settings, option))
        return {
            name: variable
            for group in asked
            for name, variable in group.items()
            if "epoch" not in variable.dims or "sgd" in self.settings.methods
        }

    @cached_property
    def coords(self) -> dict[str, np.ndarray]:
        settings, n = self.settings, self.n_vertices
        return {
            "method": np.array(settings.methods, object),
            "rank": np.array(settings.ranks),
            "place": np.arange(min(settings.top, n_pairs(n - 1))) + 1,
            "dimension": np.arange(max(settings.ranks)) + 1,
            "epoch": np.array(settings.checked_epochs),
            "order": np.arange(min(SINGULAR_VALUES, n)) + 1,
            "is_edge": np.array([0, 1]),
            "score": (BIN_EDGES[:-1] + BIN_EDGES[1:]) / 2,
        }

    def blank(self, variables: dict[str, Variable], graphs: int, examples: int) -> Arrays:
        return {
            name: np.full(self._shape(variable, graphs, examples), variable.blank)
            for name, variable in variables.items()
        }

    def n_values(self, graphs: int) -> dict[str, int]:
        """How many values each detail holds."""
        shapes = {
            k: self._shape(v, graphs, self.settings.examples) for k, v in self.details.items()
        }
        return {name: math.prod(shape) for name, shape in shapes.items()}

    def _shape(self, variable: Variable, graphs: int, examples: int) -> tuple[int, ...]:
        sizes = {"graph": graphs, "example": examples, "vertex": self.n_vertices}
        sizes |= dict.fromkeys(_SQUARE, min(self.n_vertices, MOST_SHOWN))
        sizes |= {dim: len(values) for dim, values in self.coords.items()}
        return tuple(sizes[dim] for dim in variable.dims)
