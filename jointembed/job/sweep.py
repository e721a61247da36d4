"""A job with a [sweep] table: one task for each combination of settings and each repeat."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

import jointembed as je
from jointembed.analyses.request import Request
from jointembed.errors import InputError, muted, warn
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.job.ledger import digest
from jointembed.job.stages import GRAPHS, Stage
from jointembed.job.sweep_grid import Cell, Grid, SweepSettings, Tables, case_name, read_grid
from jointembed.models.joint import JointModel, matched_cosines
from jointembed.runner import LocalRunner
from jointembed.store.atomic import check_output
from jointembed.store.checkpoints import FolderCheckpoint
from jointembed.store.location import exists
from jointembed.store.results import write_file
from jointembed.verbs import BY_KIND

# Fewer cases than this are done before worker processes would have started.
_MANY_CASES = 8


@dataclass(frozen=True)
class Case:
    """Its stages run in memory, and only their scores are kept."""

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
        components = JointModel.from_dataset(fit, with_mean=False).sides
        found: Arrays = {"components": components} if self.keeps_components else {}
        if "true_components" in truth:
            names = "true_components", "true_target_components"
            planted = np.array([truth[name].values for name in names if name in truth])
            found["embed.component_error"] = component_distance(planted, components)
        return found


def component_distance(one: np.ndarray, other: np.ndarray) -> float:
    """The largest distance between matched components, whatever their order and signs."""
    return np.sqrt(2 - 2 * matched_cosines(one, other).min())


def _scores_of(stage: Stage, result: xr.Dataset) -> Arrays:
    """A variable's score is its mean over any graphs or components."""
    found = {name: result.get(name, result.attrs.get(name)) for name in stage.verb.scores}
    return {f"{stage.name}.{k}": float(np.mean(v)) for k, v in found.items() if v is not None}


@dataclass(frozen=True, kw_only=True)
class _SweepStage(Stage):
    """It needs whatever the stages of its cases need."""

    inner: tuple[Stage, ...]

    @property
    def modules(self) -> tuple[str, ...]:
        return tuple(sorted({module for stage in self.inner for module in stage.modules}))

    def find_files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for stage in self.inner:
            for name, paths in stage.find_files().items():
                files[name] = list(dict.fromkeys(files.get(name, []) + paths))
        return files


def sweep_stage(tables: Tables, base: str, check: Callable[[list[Stage]], None]) -> Stage:
    """The one stage that runs every case. `check` refuses stages that make no job."""
    grid = read_grid(tables, base, check)
    inner = {repr(stage.settings): stage for cell in grid.cells for stage in cell}.values()
    reads = () if grid.cells[0][0].makes_graphs else (GRAPHS,)
    run = partial(_sweep, grid)
    return _SweepStage(BY_KIND["sweep"], run, grid.settings, reads, inner=tuple(inner))


def _sweep(grid: Grid, existing: str | None = None, *, checkpoint: str, **options: Any) -> None:
    from jointembed.analyses.sweep.figures import sweep_png

    request = Request(SweepSettings, options)
    figure = str(request.output).removesuffix(".zarr") + ".png"
    check_output(figure, overwrite=True)
    place = {"client": request.client, **request.cluster.model_dump(exclude_none=True)}
    opened: dict[str, Graphs] = {}
    cases = []
    for cell in grid.cells:
        path = _imported(cell, checkpoint, place) or existing
        if path and path not in opened:
            opened[path] = je.open_graphs(path)
        stages = tuple(stage for stage in cell if stage.name != "import")
        for repeat in range(grid.settings.repeats):
            graphs = opened[path] if path else None
            cases.append(Case(stages, graphs, repeat, _size_axis(grid.settings) is not None))
    with request.runner(*opened, large=len(cases) >= _MANY_CASES, writes=True) as runner:
        task = partial(_remembered, FolderCheckpoint.within(checkpoint))
        result = _dataset(grid, runner.map(task, list(enumerate(cases)), "cases"))
    result.attrs["settings"] = grid.settings.model_dump_json()
    write_file(sweep_png(result), figure)
    request.finish("sweep", result, {"source": existing or ""})


def _imported(cell: Cell, folder: str, place: dict[str, Any]) -> str | None:
    """Where the graphs that a cell imports are. Cells with the same import share them."""
    if cell[0].name != "import":
        return None
    path = f"{folder}/{digest(cell[0].settings.model_dump(mode='json'))}.zarr"
    if not exists(path):
        cell[0].run([], output=path, **place)
    return path


def _remembered(checkpoint: Checkpoint, numbered: tuple[int, Case]) -> Arrays:
    number, case = numbered
    return checkpoint.remember(f"case-{number}", case.scores)


def _size_axis(settings: SweepSettings) -> int | None:
    """The axis, if any, that changes only how many graphs are simulated."""
    for number, axis in enumerate(settings.axes):
        if axis.changes == [{"simulate": {"graphs": label}} for label in axis.labels]:
            return number
    return None


def _dataset(grid: Grid, outcomes: Iterable[Arrays]) -> xr.Dataset:
    settings = grid.settings
    by_point = dict(zip(np.ndindex(settings.shape), outcomes, strict=True))
    _add_changes(by_point, _size_axis(settings))
    coords = {axis.name: _coordinate(axis.labels) for axis in settings.axes}
    coords["repeat"] = np.arange(settings.repeats)
    result = xr.Dataset(coords=coords, attrs={"axes": json.dumps(list(coords)[:-1])})
    for (stage, variable), name in grid.names.items():
        values = np.array([each.get(f"{stage}.{variable}", np.nan) for each in by_point.values()])
        if not np.isnan(values).all():
            result[name] = list(coords), values.reshape(settings.shape)
    failures = np.array([str(each.get("failure", "")) for each in by_point.values()], object)
    result["failure"] = list(coords), failures.reshape(settings.shape)
    notes = _notes(result, settings)
    for note in notes:
        warn(note)
    return result.assign_attrs(warnings=json.dumps(notes))


def _coordinate(labels: list[Any]) -> np.ndarray:
    return np.array(labels, object if isinstance(labels[0], str) else None)


def _add_changes(by_point: dict[tuple[int, ...], Arrays], axis: int | None) -> None:
    """How far the components have moved since the previous number of graphs."""
    if axis is None:
        return
    for point, outcome in by_point.items():
        before = by_point.get((*point[:axis], point[axis] - 1, *point[axis + 1 :]), {})
        if "components" in outcome and "components" in before:
            change = component_distance(before["components"], outcome["components"])
            outcome["embed.component_change"] = change


def _notes(result: xr.Dataset, settings: SweepSettings) -> list[str]:
    notes, count = [], math.prod(settings.shape)
    failures = result["failure"].values
    if len(failed := np.argwhere(failures != "")):
        point = tuple(failed[0])
        first = f"The first, {case_name(settings, point)}: {failures[point]}"
        if len(failed) == count:
            raise InputError(f"Every case failed. {first}")
        notes.append(f"{len(failed):,} of {count:,} cases failed, and lack scores. {first}")
    if list(result.data_vars) == ["failure"]:
        raise InputError("No case gave a score. Submit the job without [sweep] to see why.")
    if unfinished := int(np.sum(result.get("converged", 1) == 0)):
        notes.append(
            f"In {unfinished:,} of {count:,} cases the fit had not converged. "
            "Raise max_passes or tolerance in [embed]."
        )
    return notes
