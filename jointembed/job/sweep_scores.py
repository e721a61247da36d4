"""One case of a sweep: its stages run in memory, and only their scores are kept."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from jointembed.errors import InputError, muted
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays
from jointembed.job.stages import GRAPHS, STAGES, Stage
from jointembed.models.joint import JointModel, matched_cosines
from jointembed.runner import LocalRunner


def score_names(stages: Collection[str]) -> dict[tuple[str, str], str]:
    """A score is named as in its stage's result, or after its stage too if that name is taken."""
    names: dict[tuple[str, str], str] = {}
    for stage in filter(stages.__contains__, STAGES):
        for name in STAGES[stage].scores:
            names[stage, name] = f"{stage}_{name}" if name in names.values() else name
    return names


@dataclass(frozen=True)
class Case:
    stages: tuple[Stage, ...]  # but for an import
    graphs: Graphs | None  # unless it simulates them
    repeat: int  # added to every stage's seed
    keeps_components: bool

    def scores(self) -> Arrays:
        """By "stage.variable". If a stage refuses its input, "failure" says why."""
        results: dict[str, Any] = {GRAPHS: self.graphs}
        scores: Arrays = {}
        try:
            with muted():
                for stage in self.stages:
                    result = self._run(stage, [results[name] for name in stage.reads])
                    results[GRAPHS if stage.makes_graphs else stage.name] = result
                    scores |= _scores_of(stage, result)
        except InputError as error:
            scores["failure"] = f"[{stage.name}] {error}"
        if "components" in results.get("embed", ()):
            scores |= self._of_components(results["embed"], results[GRAPHS].truth)
        return {name: np.asarray(value) for name, value in scores.items()}

    def _run(self, stage: Stage, inputs: list[Any]) -> Any:
        seed = getattr(stage.settings, "seed", None)
        seeded = {} if seed is None else {"seed": seed + self.repeat}
        return stage.run(inputs, client=LocalRunner(), **seeded)

    def _of_components(self, fit: xr.Dataset, truth: xr.Dataset) -> Arrays:
        components = JointModel.from_dataset(fit, with_mean=False).components
        found: Arrays = {"components": components} if self.keeps_components else {}
        if "true_components" in truth:
            planted = truth["true_components"].values
            found["embed.component_error"] = component_distance(planted, components)
        return found


def component_distance(one: np.ndarray, other: np.ndarray) -> float:
    """The largest distance between matched components, whatever their order and signs."""
    return np.sqrt(2 - 2 * matched_cosines(one, other).min())


def _scores_of(stage: Stage, result: xr.Dataset) -> Arrays:
    """A variable's score is its mean over any graphs or components."""
    found = {name: result.get(name, result.attrs.get(name)) for name in stage.verb.scores}
    return {f"{stage.name}.{k}": float(np.mean(v)) for k, v in found.items() if v is not None}
