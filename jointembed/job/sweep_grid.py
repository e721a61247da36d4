"""Reading a [sweep] table into a grid of ordinary jobs, each checked before any work.

An *axis* is one thing that the sweep varies. A *cell* is the job for one choice on every axis. A
*case* is one run of a cell, which has as many cases as the sweep has repeats.
"""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from jointembed import schema
from jointembed.analyses.sweep.scores import qualified
from jointembed.errors import InputError, suggestion
from jointembed.job.names import Tables, name_of, of_verb, unnested, verb_of
from jointembed.job.stages import STAGES, Stage, build_stage, check_connected, in_running_order
from jointembed.settings import COMMA_SEPARATED, Settings

# Every cell is validated and held in memory first. A higher limit admits larger sweeps, and lets
# a slip of the keyboard take longer to refuse.
MOST_CASES = 100_000
MOST_AXES = 63  # with the repeats, as many dimensions as NumPy allows
_SWEEPABLE_STAGES = tuple(name for name in STAGES if name != "report")
_KEYS_THAT_ARE_NO_AXIS = ("repeats", "show", "marks")

Cell = tuple[Stage, ...]
Point = tuple[int, ...]  # an index on each axis, which for a case is followed by its repeat


class SweepAxis(Settings):
    name: str  # of its dimension in the result
    labels: list[Any]
    changes: list[Tables]  # for each label, the settings that it lays over the job's own


class SweepSettings(Settings):
    """All that a sweep's result records of its job."""

    tables: Tables  # the job's other tables
    axes: list[SweepAxis]
    repeats: int = Field(1, ge=1)
    show: Annotated[tuple[str, ...], COMMA_SEPARATED] = ()  # the scores to print and draw
    marks: dict[str, dict[str, float]] = Field(default_factory=dict)  # labelled lines, by score

    @property
    def shape(self) -> tuple[int, ...]:
        """That of each score in the result: the axes, and then the repeats."""
        lengths = [len(axis.labels) for axis in self.axes]
        return (*lengths, self.repeats)


@dataclass(frozen=True)
class SweepGrid:
    settings: SweepSettings
    cells: list[Cell]  # with the last axis running fastest
    score_names: dict[tuple[str, str], str]  # in the sweep's result, by stage and variable


def read_grid(tables: Tables, base: str, has_collection: bool) -> SweepGrid:
    """The grid of a job file's `tables`, whose paths are relative to the folder `base`.

    `has_collection` says whether the file names a collection that exists already.
    """
    settings = _sweep_settings(tables)
    if len(settings.axes) > MOST_AXES:
        raise InputError(f"It has {len(settings.axes):,} axes, and the limit is {MOST_AXES}.")
    n_cases = math.prod(settings.shape)
    if n_cases > MOST_CASES:
        raise InputError(f"It has {n_cases:,} cases, and the limit is {MOST_CASES:,}. Try fewer.")

    cells = []
    indices = [range(len(axis.labels)) for axis in settings.axes]
    for point in itertools.product(*indices):
        cell = _cell_at(point, settings, base)
        check_connected(cell, has_collection)
        cells.append(cell)

    score_names = _score_names(cells)
    if not score_names:
        raise InputError("There is nothing to score. Add a stage, such as [embed].")
    for name in (*settings.show, *settings.marks):
        _check_is_score(name, score_names)
    _check_names_distinct(settings.axes, score_names.values())
    return SweepGrid(settings, cells, score_names)


def describe_point(settings: SweepSettings, point: Point) -> str:
    """For a message, as in "with weights = log, n_components = 2"."""
    choices = []
    for axis, index in zip(settings.axes, point, strict=False):  # a repeat is left out
        choices.append(f"{axis.name} = {axis.labels[index]}")
    if not choices:
        return "with its own settings"
    return "with " + ", ".join(choices)


def _sweep_settings(tables: Tables) -> SweepSettings:
    options, swept = {}, {}
    for key, value in tables["sweep"].items():
        if key in _KEYS_THAT_ARE_NO_AXIS:
            options[key] = value
        elif isinstance(value, dict):
            swept[key] = value
        else:
            raise InputError(
                f"Unknown key '{key}'. {suggestion(key, _KEYS_THAT_ARE_NO_AXIS)} To sweep a "
                "setting, write its stage before it, as in embed.n_components = [2, 4]."
            )
    other_tables = {name: table for name, table in tables.items() if name != "sweep"}
    return SweepSettings.build({"tables": other_tables, "axes": _axes(swept), **options})


def _axes(swept: Tables) -> list[SweepAxis]:
    """The axes in the file's order. A key of `swept` is a stage, or names a set of choices."""
    stages_sweeping: Counter[str] = Counter()  # by setting
    for verb in swept.keys() & _SWEEPABLE_STAGES:
        for table in unnested(verb, swept[verb]).values():
            stages_sweeping.update(_with_underscores(setting) for setting in table)

    axes = []
    for key, table in swept.items():
        if key not in _SWEEPABLE_STAGES:
            axes.append(_axis_of_choices(key, table))
            continue
        for stage, settings in unnested(key, table).items():
            for setting, values in settings.items():
                name = _with_underscores(setting)
                if stages_sweeping[name] > 1:
                    name = qualified(stage, name)
                axes.append(_axis_of_values(name, stage, setting, values))
    return axes


def _axis_of_values(name: str, stage: str, setting: str, values: Any) -> SweepAxis:
    """From a line like `embed.n_components = [2, 4]`."""
    if not isinstance(values, list) or not values:
        raise InputError(f"{stage}.{setting} must be a list of the values to try, as in [2, 4].")
    # A coordinate has one type, so anything but all numbers or all Booleans becomes text.
    types = {type(value) for value in values}
    if types <= {int, float} or types == {bool}:
        labels = values
    else:
        labels = [_as_text(value) for value in values]
    if len(set(labels)) < len(labels):
        raise InputError(f"{stage}.{setting} lists a value twice. Give each once.")
    changes = [{stage: {setting: value}} for value in values]
    return SweepAxis(name=name, labels=labels, changes=changes)


def _axis_of_choices(name: str, choices: dict[str, Any]) -> SweepAxis:
    """From lines like `fit.paper.embed.method = "greedy"`, where `paper` is a choice of `fit`."""
    if not choices or not all(isinstance(changes, dict) for changes in choices.values()):
        hint = suggestion(name, _SWEEPABLE_STAGES)
        raise InputError(f"There is no stage '{name}' to sweep. {hint}")
    changes: list[Tables] = []
    for label, choice in choices.items():
        changes.append({})
        for stage, table in choice.items():
            if stage not in _SWEEPABLE_STAGES or not isinstance(table, dict):
                raise InputError(
                    f"In {name}.{label}, write a stage before each setting, as in "
                    f'embed.weights = "log". {suggestion(stage, _SWEEPABLE_STAGES)}'
                )
            changes[-1] |= unnested(stage, table)
    return SweepAxis(name=schema.coordinate_name(name), labels=list(choices), changes=changes)


def _cell_at(point: Point, settings: SweepSettings, base: str) -> Cell:
    tables = _tables_at(point, settings)
    stages = []
    for name in in_running_order(tables):
        try:
            stage = build_stage(name, tables[name], base, others=tables)
            stage.settings.check_sweep()
        except InputError as error:
            raise InputError(f"In [{name}] {describe_point(settings, point)}: {error}") from None
        stages.append(stage)
    return tuple(stages)


def _tables_at(point: Point, settings: SweepSettings) -> Tables:
    """The job's own tables, with each axis's changes at this point laid over them."""
    tables = {stage: _underscored(table) for stage, table in settings.tables.items()}
    set_by: dict[str, str] = {}  # the axis that has set each "stage.setting"
    for axis, index in zip(settings.axes, point, strict=True):
        for named, changes in axis.changes[index].items():
            stages = _stages_meant(named, settings.tables)
            for stage, (key, value) in itertools.product(stages, _underscored(changes).items()):
                setting = f"{stage}.{key}"
                if setting in set_by:
                    raise InputError(f"Both '{set_by[setting]}' and '{axis.name}' set {setting}.")
                set_by[setting] = axis.name
                tables.setdefault(stage, {})[key] = value
    return tables


def _stages_meant(named: str, tables: Tables) -> list[str]:
    """A verb alone means each of its tables, or a new one if the job has none."""
    of_its_verb = of_verb(verb_of(named), tables)
    if not name_of(named):
        return of_its_verb or [named]
    if named not in tables:
        raise InputError(f"There is no table [{named}] to sweep. {suggestion(named, of_its_verb)}")
    return [named]


def _score_names(cells: list[Cell]) -> dict[tuple[str, str], str]:
    """The name of each score in the sweep's result, by its stage and its variable.

    A score is named as in its stage's result. If several stages have that name, each is called
    STAGE_NAME, so that a plain name never stands for one of them by chance. The scores of a plain
    [regress] always have their plain names.
    """
    stages: dict[str, Stage] = {}
    for cell in cells:
        stages |= {stage.name: stage for stage in cell}
    stages_with: Counter[str] = Counter()  # by variable
    for stage in stages.values():
        stages_with.update(stage.scores)

    names = {}
    for stage_name in in_running_order(stages):
        for variable in stages[stage_name].scores:
            if stages_with[variable] > 1 and stage_name != "regress":
                names[stage_name, variable] = qualified(stage_name, variable)
            else:
                names[stage_name, variable] = variable
    return names


def _check_is_score(name: str, score_names: Mapping[tuple[str, str], str]) -> None:
    if name in score_names.values():
        return
    choices = [f"'{full}'" for (_, variable), full in score_names.items() if variable == name]
    if choices:
        raise InputError(f"Several stages have the score '{name}'. Write {' or '.join(choices)}.")
    raise InputError(f"There is no score '{name}'. {suggestion(name, score_names.values())}")


def _check_names_distinct(axes: list[SweepAxis], score_names: Iterable[str]) -> None:
    """The result's dimensions and variables share one set of names."""
    taken = {"repeat", "failure", *score_names}
    for axis in axes:
        if axis.name in taken:
            raise InputError(
                f"The name '{axis.name}' is taken. Call that set of choices something else."
            )
        taken.add(axis.name)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _underscored(table: Mapping[str, Any]) -> dict[str, Any]:
    return {_with_underscores(key): value for key, value in table.items()}


def _with_underscores(key: str) -> str:
    """`id-column` and `id_column` are the same key."""
    return key.replace("-", "_")
