"""The stages that a job can have. Each calls one verb, with that verb's own settings."""

import os
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from jointembed.errors import InputError, suggestion
from jointembed.settings import Settings
from jointembed.store.location import absolute, is_remote
from jointembed.verbs import GRAPHS, VERBS, Verb

S = TypeVar("S", bound=Settings)

COMMUNITIES = "communities"  # as a stage's `by`, the result of the stage of that name

# By the name of its table, in the order in which a job runs them.
STAGES = {verb.stage: verb for verb in VERBS if verb.output and verb.function}


@dataclass(frozen=True)
class Stage:
    """One table of a job file, validated and ready to run."""

    verb: Verb
    function: Callable[..., Any]
    settings: Settings
    reads: tuple[str, ...] = ()  # its inputs: the names of earlier stages, or GRAPHS
    optional: bool = False  # whether it is skipped, and not refused, without its required modules

    @property
    def name(self) -> str:
        return self.verb.stage

    @property
    def output(self) -> str:
        """Its file in the job's folder."""
        return self.verb.output

    @property
    def makes_graphs(self) -> bool:
        return _result_name(self.verb) == GRAPHS

    @property
    def scores(self) -> tuple[str, ...]:
        """The variables and attributes of its result that a sweep keeps."""
        return self.verb.scores

    def required_modules(self) -> tuple[str, ...]:
        """What it needs of the `torch` extra."""
        return self.settings.required_modules()

    @cached_property
    def files(self) -> dict[str, list[str]]:
        """The user's files that it reads, by setting, as they were first found."""
        return self.find_files()

    def find_files(self) -> dict[str, list[str]]:
        """Look for those files afresh: a folder or a glob may have gained some."""
        return self.settings.input_files()

    def run(self, inputs: list[Any], **options: Any) -> Any:
        """Call the verb, with a path or an object in `inputs` for each name in `reads`.

        The `options` take the place of the stage's own settings.
        """
        options = self.settings.model_dump(exclude_unset=True) | options
        takes_a_list = self.verb.arguments.endswith("...")
        if options.get("by") == COMMUNITIES and COMMUNITIES in self.reads:
            options["by"] = inputs[self.reads.index(COMMUNITIES)]
            if not takes_a_list:
                inputs = inputs[:-1]
        if self.verb.refits:
            options["graphs"] = inputs[-1]
            inputs = inputs[:-1]
        if inputs and takes_a_list:
            return self.function(inputs, **options)
        return self.function(*inputs, **options)


def build_stage(
    name: str, table: Mapping[str, Any], base: str, others: Container[str] = ()
) -> Stage:
    """Validate the table [name], whose paths are relative to the folder `base`.

    `others` has the names of the job's other tables, which decide what the stage reads by default.
    """
    verb = STAGES[name]
    # Three keys belong to the job and not to the verb: `model`, `result` and `optional`. A table
    # has only those that give it a choice.
    values = dict(table)
    job_keys = []

    models = {other.name.split()[-1]: other for other in VERBS if other.stage == name}
    if len(models) > 1:
        job_keys.append("model")
        verb = models[_choice("model", values.pop("model", None), list(models))]

    result = None
    if len(verb.reads) > 1:
        job_keys.append("result")
        result = values.pop("result", None)
    reads = _main_input(verb, result, others)

    optional = False
    if _may_be_optional(verb):
        job_keys.append("optional")
        optional = values.pop("optional", False)
        if not isinstance(optional, bool):
            raise InputError(f"'optional' cannot be {optional!r}: write true or false.")

    settings = verb.settings_class.build(values, also=job_keys)
    settings = with_absolute_paths(settings, base).in_job(reads)
    if verb.refits:
        reads = (*reads, GRAPHS)
    if getattr(settings, "by", None) == COMMUNITIES and COMMUNITIES in others:
        reads = (*reads, COMMUNITIES)
    return Stage(verb, verb.load("run", verb.function), settings, reads, optional)


def check_connected(stages: Sequence[Stage], has_collection: bool) -> None:
    """Refuse stages that make no job, because one of them lacks its input.

    `has_collection` says whether the job file names a collection that exists already.
    """
    n_sources = sum(stage.makes_graphs for stage in stages)
    if has_collection:
        n_sources += 1
    if n_sources != 1:
        raise InputError(
            "A job takes its graphs from exactly one of [import], [simulate] and a top-level "
            'graphs = "collection.zarr".'
        )
    if not stages:
        raise InputError("There is nothing to do. Add a stage, such as [embed].")
    settings_by_stage = {stage.name: stage.settings for stage in stages}
    for stage in stages:
        for name in stage.reads:
            if name != GRAPHS and name not in settings_by_stage:
                raise InputError(f"[{stage.name}] needs the result of [{name}]. Add that table.")
        stage.settings.check_job(settings_by_stage)


def with_absolute_paths(settings: S, base: str) -> S:
    """The settings, with each relative path taken from the folder `base`."""
    paths: dict[str, Any] = {}
    for name in settings.path_fields():
        value = getattr(settings, name)
        if isinstance(value, str):
            paths[name] = _absolute_path(value, base)
        elif value:
            paths[name] = tuple(_absolute_path(path, base) for path in value)
    return settings.model_copy(update=paths)


def _absolute_path(path: str, base: str) -> str:
    if is_remote(path):
        return absolute(path)
    return absolute(os.path.join(base, os.path.expanduser(path)))


def _main_input(verb: Verb, result: Any, others: Container[str]) -> tuple[str, ...]:
    """The stage whose output the verb reads, or GRAPHS; nothing for a verb that has no input.

    `result` is the table's key of that name, if it has one. By default the verb reads the first of
    its possible inputs that the job has.
    """
    if not verb.reads:
        return ()
    made_by = {_result_name(other): stage for stage, other in STAGES.items()}
    made_by[GRAPHS] = GRAPHS
    present = [name for name in verb.reads if name == GRAPHS or made_by[name] in others]
    absent = [name for name in verb.reads if name not in present]
    return (made_by[_choice("result", result, present + absent)],)


def _may_be_optional(verb: Verb) -> bool:
    """Whether a stage can need the `torch` extra, and no other stage can need its result."""
    can_need_torch = "device" in verb.settings_class.model_fields
    can_be_read = any(_result_name(verb) in other.reads for other in VERBS)
    return can_need_torch and not can_be_read


def _result_name(verb: Verb) -> str:
    """What `Verb.reads` and the key `result` call the verb's output: "fit" for fit.zarr."""
    return verb.output.partition(".")[0]


def _choice(key: str, value: Any, choices: Sequence[str]) -> str:
    """A key's `value`, which must be one of the `choices`. The first of them is the default."""
    if value is None:
        return choices[0]
    if value not in choices:
        raise InputError(f"'{key}' cannot be {value!r}. {suggestion(str(value), choices)}")
    return value
