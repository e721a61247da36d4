"""Running a job with a [sweep] table: one task for each case, and one result with their scores.

`sweep_grid` reads the table, and says what axes, cells and cases are.
"""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from jointembed.analyses.inspection import open_graphs
from jointembed.analyses.request import Request
from jointembed.errors import InputError, muted, warn
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.job.names import Tables
from jointembed.job.stages import Stage
from jointembed.job.sweep_grid import (
    Point,
    SweepGrid,
    SweepSettings,
    describe_point,
    read_grid,
)
from jointembed.models.joint import JointModel, matched_cosines
from jointembed.runner import LocalRunner
from jointembed.store.atomic import check_output
from jointembed.store.checkpoints import FolderCheckpoint
from jointembed.store.location import exists
from jointembed.store.results import write_file
from jointembed.verbs import BY_KIND, GRAPHS

# From this many cases on, a sweep starts worker processes unasked. A higher number spares more
# sweeps the seconds that those take to start, and leaves more of them on this process's threads.
_MANY_CASES = 8


@dataclass(frozen=True, kw_only=True)
class _SweepStage(Stage):
    """The whole sweep as one stage of its job. It needs whatever the stages of its cases need."""

    inner: tuple[Stage, ...]  # the distinct stages of all cells

    def required_modules(self) -> tuple[str, ...]:
        modules: set[str] = set()
        for stage in self.inner:
            modules.update(stage.required_modules())
        return tuple(sorted(modules))

    def find_files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for stage in self.inner:
            for setting, paths in stage.find_files().items():
                files.setdefault(setting, []).extend(paths)
        return {setting: list(dict.fromkeys(paths)) for setting, paths in files.items()}


def sweep_stage(tables: Tables, base: str, has_collection: bool) -> Stage:
    """The one stage that runs every case. The arguments are those of `read_grid`."""
    grid = read_grid(tables, base, has_collection)
    distinct_stages = {}
    for cell in grid.cells:
        for stage in cell:
            distinct_stages[repr(stage.settings)] = stage
    return _SweepStage(
        name="sweep",
        verb=BY_KIND["sweep"],
        function=partial(_run_sweep, grid),
        settings=grid.settings,
        reads=(GRAPHS,) if has_collection else (),
        inner=tuple(distinct_stages.values()),
    )


@dataclass(frozen=True)
class Case:
    """One run of one cell. Its stages run in memory, and only their scores are kept."""

    number: int  # its place among the sweep's cases
    stages: tuple[Stage, ...]  # without an import, which is done once for all cases
    graphs: Graphs | None  # None if it simulates them
    repeat: int  # added to every stage's seed
    keeps_components: bool  # whether another case's components will be compared with its own

    def scores(self) -> Arrays:
        """The scores by "stage.variable", and each fit's "stage.components" if it keeps them.

        If a stage refuses its input, "failure" says why, and only earlier stages have scores.
        """
        results: dict[str, Any] = {GRAPHS: self.graphs}
        scores: dict[str, Any] = {}
        for stage in self.stages:
            try:
                result = self._run(stage, [results[name] for name in stage.reads])
            except InputError as error:
                scores["failure"] = f"[{stage.name}] {error}"
                break
            results[GRAPHS if stage.makes_graphs else stage.name] = result
            scores |= _scores_of(stage, result)
            if stage.verb.stage == "embed" and "components" in result:
                scores |= self._component_scores(stage, result, results[GRAPHS].truth)
        return {name: np.asarray(value) for name, value in scores.items()}

    def _run(self, stage: Stage, inputs: list[Any]) -> Any:
        options: dict[str, Any] = {"client": LocalRunner()}  # the other cores have other cases
        seed = getattr(stage.settings, "seed", None)
        if seed is not None:
            options["seed"] = seed + self.repeat
        with muted():
            return stage.run(inputs, **options)

    def _component_scores(self, stage: Stage, fit: xr.Dataset, truth: xr.Dataset) -> dict[str, Any]:
        components = JointModel.from_dataset(fit, with_mean=False).sides
        scores: dict[str, Any] = {}
        if self.keeps_components:
            scores[f"{stage.name}.components"] = components
        if "true_components" in truth:
            planted = [truth["true_components"].values]
            if "true_target_components" in truth:
                planted.append(truth["true_target_components"].values)
            error = component_distance(np.array(planted), components)
            scores[f"{stage.name}.component_error"] = error
        return scores


def component_distance(one: np.ndarray, other: np.ndarray) -> float:
    """The largest Euclidean distance between matched components, whatever their order and signs.

    Both arrays hold unit vectors, shaped like `JointModel.sides`. For unit vectors at an angle θ,
    ‖a - b‖ = √(2 - 2 cos θ), so the worst-matched pair has the largest distance.
    """
    return np.sqrt(2 - 2 * matched_cosines(one, other).min())


def _scores_of(stage: Stage, result: xr.Dataset) -> dict[str, float]:
    """By "stage.variable". A variable's score is its mean over any graphs or components."""
    scores = {}
    for name in stage.scores:
        value = result.get(name, result.attrs.get(name))
        if value is not None:
            scores[f"{stage.name}.{name}"] = float(np.mean(value))
    return scores


def _run_sweep(
    grid: SweepGrid, collection: str | None = None, *, checkpoint: str, **options: Any
) -> None:
    """Run every case, and write the result and its figure. A job calls this as it calls a verb.

    `collection` is the one that the job file names, if any, and `checkpoint` is a folder for the
    imported graphs and for the scores of finished cases.
    """
    # This loads matplotlib, which is slow, and which `status` and `cancel` do not need.
    from jointembed.analyses.sweep.figures import sweep_png

    request = Request(SweepSettings, options)
    figure_path = str(request.output).removesuffix(".zarr") + ".png"
    check_output(figure_path, overwrite=True)
    if collection:
        paths: list[str | None] = [collection for _ in grid.cells]
    else:
        place = {"client": request.client, **request.cluster.model_dump(exclude_none=True)}
        paths = _import_for_each_cell(grid, checkpoint, place)
    collections = {path: open_graphs(path) for path in dict.fromkeys(paths) if path}
    cases = _cases(grid, [collections[path] if path else None for path in paths])

    with request.runner(*collections, large=len(cases) >= _MANY_CASES, writes=True) as runner:
        task = partial(_saved_scores, FolderCheckpoint.within(checkpoint))
        result = _dataset(grid, runner.map(task, cases, "cases"))
    warning_texts = _check_cases(result, grid)
    for text in warning_texts:
        warn(text)
    result.attrs["warnings"] = json.dumps(warning_texts)
    result.attrs["settings"] = grid.settings.model_dump_json()
    write_file(sweep_png(result), figure_path)
    request.finish("sweep", result, {"source": collection or ""})


def _import_for_each_cell(grid: SweepGrid, folder: str, place: dict[str, Any]) -> list[str | None]:
    """Run each distinct [import] once, into `folder`, on the cluster that `place` names.

    Returns where each cell's graphs are, or None for a cell that simulates them.
    """
    imported: dict[str, str] = {}  # the collection's path, by the settings that made it
    paths: list[str | None] = []
    for cell in grid.cells:
        first_stage = cell[0]
        if first_stage.name != "import":
            paths.append(None)
            continue
        settings = first_stage.settings.model_dump_json()
        if settings not in imported:
            # Numbered, and not named after the settings, whose paths change when the study moves.
            imported[settings] = f"{folder}/import-{len(imported)}.zarr"
            if not exists(imported[settings]):
                first_stage.run([], output=imported[settings], **place)
        paths.append(imported[settings])
    return paths


def _cases(grid: SweepGrid, graphs_by_cell: list[Graphs | None]) -> list[Case]:
    """In the order of the result's values: cell by cell, with the repeats running fastest."""
    keeps_components = _sample_size_axis(grid.settings) is not None
    cases: list[Case] = []
    for cell, graphs in zip(grid.cells, graphs_by_cell, strict=True):
        stages = tuple(stage for stage in cell if stage.name != "import")
        for repeat in range(grid.settings.repeats):
            cases.append(Case(len(cases), stages, graphs, repeat, keeps_components))
    return cases


def _saved_scores(checkpoint: Checkpoint, case: Case) -> Arrays:
    """The task for one case: its scores from an earlier attempt, or else computed and saved."""
    return checkpoint.remember(f"case-{case.number}", case.scores)


def _sample_size_axis(settings: SweepSettings) -> int | None:
    """The axis, if any, that changes only how many graphs are simulated."""
    for number, axis in enumerate(settings.axes):
        if axis.changes == [{"simulate": {"graphs": label}} for label in axis.labels]:
            return number
    return None


def _dataset(grid: SweepGrid, scores_by_case: Iterable[Arrays]) -> xr.Dataset:
    """A variable for each score that any case gave, and `failure`, over the axes and `repeat`."""
    settings = grid.settings
    by_point = dict(zip(np.ndindex(settings.shape), scores_by_case, strict=True))
    sample_size_axis = _sample_size_axis(settings)
    if sample_size_axis is not None:
        _add_component_changes(by_point, sample_size_axis)

    axis_names = [axis.name for axis in settings.axes]
    dims = [*axis_names, "repeat"]
    coords = {axis.name: _coordinate(axis.labels) for axis in settings.axes}
    coords["repeat"] = np.arange(settings.repeats)
    result = xr.Dataset(coords=coords, attrs={"axes": json.dumps(axis_names)})
    for (stage, variable), name in grid.score_names.items():
        key = f"{stage}.{variable}"
        values = np.array([scores.get(key, np.nan) for scores in by_point.values()])
        if not np.isnan(values).all():
            result[name] = dims, values.reshape(settings.shape)
    failures = [str(scores.get("failure", "")) for scores in by_point.values()]
    result["failure"] = dims, np.array(failures, dtype=object).reshape(settings.shape)
    return result


def _coordinate(labels: list[Any]) -> np.ndarray:
    if isinstance(labels[0], str):
        return np.array(labels, dtype=object)  # Zarr warns of strings with a fixed width
    return np.array(labels)


def _add_component_changes(by_point: dict[Point, Arrays], axis: int) -> None:
    """Score how far each case's components lie from those one step earlier along `axis`."""
    for point, scores in by_point.items():
        if point[axis] == 0:
            continue
        previous_point = list(point)
        previous_point[axis] -= 1
        previous = by_point[tuple(previous_point)]
        for key in scores.keys() & previous.keys():
            stage, _, variable = key.rpartition(".")
            if variable == "components":
                scores[f"{stage}.component_change"] = component_distance(previous[key], scores[key])


def _check_cases(result: xr.Dataset, grid: SweepGrid) -> list[str]:
    """Refuse a sweep that has no scores. Returns warnings of failed and unconverged cases."""
    settings, warning_texts = grid.settings, []
    n_cases = math.prod(settings.shape)
    failures = result["failure"].values
    failed_points = np.argwhere(failures != "")
    if len(failed_points):
        point = tuple(failed_points[0])
        example = f"The first, {describe_point(settings, point)}: {failures[point]}"
        if len(failed_points) == n_cases:
            raise InputError(f"Every case failed. {example}")
        warning_texts.append(
            f"{len(failed_points):,} of {n_cases:,} cases failed, and lack scores. {example}"
        )
    if list(result.data_vars) == ["failure"]:
        raise InputError("No case gave a score. Submit the job without [sweep] to see why.")
    for (stage, variable), name in grid.score_names.items():
        if variable == "converged" and name in result and (result[name] == 0).any():
            warning_texts.append(
                f"In {int(np.sum(result[name] == 0)):,} of {n_cases:,} cases the fit had not "
                f"converged. Raise max_passes or tolerance in [{stage}]."
            )
    return warning_texts
