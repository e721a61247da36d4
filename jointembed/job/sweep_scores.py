"""One case of a sweep: its stages run in memory, and only their scores are kept."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.checkpoint import Arrays
from jointembed.errors import InputError, muted
from jointembed.graphs import Graphs
from jointembed.job.stages import GRAPHS, Stage
from jointembed.predict.patterns import matched_cosines
from jointembed.runner import LocalRunner

_SCORES = {
    "embed": ("relative_loss", "passes", "converged", "component_error", "component_change"),
    "regress": (
        "r_squared",
        "cv_r_squared",
        "f_statistic",
        "p_value",
        "permutation_p_value",
        "total_weight_r_squared",
        "total_weight_cv_r_squared",
        "total_weight_p_value",
    ),
    "classify": ("accuracy", "p_value", "total_weight_accuracy"),
    "interpret": ("stability",),
    "linkpred": tuple(name for name in schema.TABLES["linkpred"] if name != "reason"),
}


def score_names(stages: Collection[str]) -> dict[tuple[str, str], str]:
    """A score is named as in its stage's result, or after its stage too if that name is taken."""
    names: dict[tuple[str, str], str] = {}
    for stage in filter(stages.__contains__, _SCORES):
        for name in _SCORES[stage]:
            names[stage, name] = f"{stage}_{name}" if name in names.values() else name
    return names


def check_scorable(stage: Stage) -> None:
    settings: Any = stage.settings
    if stage.name == "linkpred" and (len(settings.methods), len(settings.ranks)) != (1, 1):
        raise InputError(
            "A case scores one method at one rank. Sweep them, as in "
            'linkpred.methods = ["svd", "nmf"] and linkpred.ranks = [2, 4].'
        )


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
                    results[GRAPHS if stage.name == "simulate" else stage.name] = result
                    scores |= _scores_of(stage.name, result, results[GRAPHS])
        except InputError as error:
            scores["failure"] = f"[{stage.name}] {error}"
        if self.keeps_components and "components" in results.get("embed", ()):
            scores["components"] = results["embed"]["components"].values
        return {name: np.asarray(value) for name, value in scores.items()}

    def _run(self, stage: Stage, inputs: list[Any]) -> Any:
        settings: Any = stage.settings
        options = settings.model_dump(exclude_unset=True) | {"seed": settings.seed + self.repeat}
        if len(inputs) == 2:  # an analysis, and the graphs on which it refits
            options["graphs"] = inputs.pop()
        return stage.function(*inputs, **options, client=LocalRunner())


def component_distance(one: np.ndarray, other: np.ndarray) -> float:
    """The largest distance between matched components, whatever their order and signs."""
    return np.sqrt(2 - 2 * matched_cosines(one, other).min())


def _scores_of(stage: str, result: xr.Dataset, graphs: Graphs) -> Arrays:
    scores = {}
    for name in _SCORES.get(stage, ()):
        if name in result.data_vars:  # a mean over any graphs or components
            scores[f"{stage}.{name}"] = float(result[name].mean())
        elif name in result.attrs:
            scores[f"{stage}.{name}"] = float(result.attrs[name])
    if stage == "embed" and "components" in result and "true_components" in graphs.truth:
        truth = graphs.truth["true_components"].values
        scores["embed.component_error"] = component_distance(truth, result["components"].values)
    return scores
