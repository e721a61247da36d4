"""Reading a [sweep] table into a grid of ordinary jobs, each checked before any work."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from jointembed import schema
from jointembed.errors import InputError, suggestion
from jointembed.job.stages import STAGES, Stage, build_stage
from jointembed.settings import COMMA_SEPARATED, Settings

MOST_CASES = 100_000
MOST_AXES = 63  # with the repeats, as many dimensions as NumPy allows
_STAGES = tuple(name for name in STAGES if name != "report")
_OWN_KEYS = ("repeats", "show", "marks")

Tables = dict[str, dict[str, Any]]
Cell = tuple[Stage, ...]  # the job at one point of the grid


class Axis(Settings):
    name: str
    labels: list[Any]
    changes: list[Tables]  # for each label, the settings that it lays over the job's own


class SweepSettings(Settings):
    tables: Tables
    axes: list[Axis]
    repeats: int = Field(1, ge=1)
    show: Annotated[tuple[str, ...], COMMA_SEPARATED] = ()  # the scores to print and draw
    marks: dict[str, dict[str, float]] = Field(default_factory=dict)  # labelled lines, by score

    @property
    def shape(self) -> tuple[int, ...]:
        return (*(len(axis.labels) for axis in self.axes), self.repeats)


@dataclass(frozen=True)
class Grid:
    settings: SweepSettings
    cells: list[Cell]  # with the last axis running fastest
    names: dict[tuple[str, str], str]  # each score's name, by its stage and variable


def read_grid(tables: Tables, base: str, check: Callable[[list[Stage]], None]) -> Grid:
    """Paths are relative to the folder `base`. `check` refuses stages that make no job."""
    tables = dict(tables)
    sweep = dict(tables.pop("sweep"))
    own = {key: sweep.pop(key) for key in _OWN_KEYS if key in sweep}
    settings = SweepSettings.build({"tables": tables, "axes": _axes(sweep), **own})
    if len(settings.axes) > MOST_AXES:
        raise InputError(f"It has {len(settings.axes):,} axes, and the limit is {MOST_AXES}.")
    if (count := math.prod(settings.shape)) > MOST_CASES:
        raise InputError(f"It has {count:,} cases, and the limit is {MOST_CASES:,}. Try fewer.")
    points = itertools.product(*map(range, settings.shape[:-1]))
    cells = [_cell(settings, point, base, check) for point in points]
    names = _score_names({stage.name for cell in cells for stage in cell})
    if not names:
        raise InputError("There is nothing to score. Add a stage, such as [embed].")
    for name in (*settings.show, *settings.marks):
        if name not in names.values():
            raise InputError(f"There is no score '{name}'. {suggestion(name, names.values())}")
    taken = Counter([*(axis.name for axis in settings.axes), *names.values(), "repeat", "failure"])
    for name in (name for name, times in taken.items() if times > 1):
        raise InputError(f"The name '{name}' is taken. Call that set of choices something else.")
    return Grid(settings, cells, names)


def _score_names(stages: Collection[str]) -> dict[tuple[str, str], str]:
    """A score is named as in its stage's result, or after its stage too if that name is taken."""
    names: dict[tuple[str, str], str] = {}
    for stage in filter(stages.__contains__, STAGES):
        for name in STAGES[stage].scores:
            # The first release gave this name to link prediction, which must keep it.
            ceded = (stage, name) == ("classify", "auroc") and "linkpred" in stages
            names[stage, name] = f"{stage}_{name}" if ceded or name in names.values() else name
    return names


def _axes(sweep: dict[str, Any]) -> list[Axis]:
    for key, table in sweep.items():
        if not isinstance(table, dict):
            raise InputError(
                f"Unknown key '{key}'. {suggestion(key, _OWN_KEYS)} To sweep a setting, "
                "write its stage before it, as in embed.n_components = [2, 4]."
            )
    uses = Counter(_plain(key) for stage in sweep.keys() & _STAGES for key in sweep[stage])
    axes = []
    for key, table in sweep.items():
        if key in _STAGES:
            for setting, values in table.items():
                name = _plain(setting if uses[_plain(setting)] == 1 else f"{key}_{setting}")
                axes.append(_of_setting(name, key, setting, values))
        else:
            axes.append(_of_choices(key, table))
    return axes


def _of_setting(name: str, stage: str, setting: str, values: Any) -> Axis:
    if not isinstance(values, list) or not values:
        raise InputError(f"{stage}.{setting} must be a list of the values to try, as in [2, 4].")
    kinds = set(map(type, values))
    labels = values
    if not (kinds <= {int, float} or kinds == {bool}):
        labels = [v if isinstance(v, str) else json.dumps(v, default=str) for v in values]
    if len(set(labels)) < len(labels):
        raise InputError(f"{stage}.{setting} lists a value twice. Give each once.")
    return Axis(name=name, labels=labels, changes=[{stage: {setting: v}} for v in values])


def _of_choices(name: str, choices: dict[str, Any]) -> Axis:
    """Named choices, each of which may change several settings."""
    if not choices or not all(isinstance(changes, dict) for changes in choices.values()):
        raise InputError(f"There is no stage '{name}' to sweep. {suggestion(name, _STAGES)}")
    for label, changes in choices.items():
        for stage, table in changes.items():
            if stage not in _STAGES or not isinstance(table, dict):
                raise InputError(
                    f"In {name}.{label}, write a stage before each setting, as in "
                    f'embed.weights = "log". {suggestion(stage, _STAGES)}'
                )
    return Axis(name=schema.coordinate_name(name), labels=[*choices], changes=[*choices.values()])


def _cell(
    settings: SweepSettings, point: tuple[int, ...], base: str, check: Callable[[list[Stage]], None]
) -> Cell:
    tables: Tables = {}
    for stage, key, value in _entries(settings.tables):
        tables.setdefault(stage, {})[key] = value
    swept: dict[tuple[str, str], str] = {}
    for axis, at in zip(settings.axes, point, strict=True):
        for stage, key, value in _entries(axis.changes[at]):
            if swept.setdefault((stage, key), axis.name) != axis.name:
                raise InputError(f"Both '{swept[stage, key]}' and '{axis.name}' set {stage}.{key}.")
            tables.setdefault(stage, {})[key] = value
    stages, present = [], {*tables, *settings.tables}
    for name in _STAGES:
        if name in present:
            try:
                stages.append(build_stage(name, tables.get(name, {}), base, present))
                stages[-1].settings.check_sweep()
            except InputError as error:
                raise InputError(f"In [{name}] {case_name(settings, point)}: {error}") from None
    check(stages)
    return tuple(stages)


def case_name(settings: SweepSettings, point: tuple[int, ...]) -> str:
    places = zip(settings.axes, point, strict=False)
    words = ", ".join(f"{axis.name} = {axis.labels[at]}" for axis, at in places)
    return f"with {words or 'its own settings'}"


def _entries(tables: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, str, Any]]:
    return ((stage, _plain(key), v) for stage, table in tables.items() for key, v in table.items())


def _plain(key: str) -> str:
    return key.replace("-", "_")
