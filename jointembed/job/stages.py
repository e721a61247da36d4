"""The stages that a job can have. Each calls one verb, with that verb's own settings."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from jointembed.errors import InputError, suggestion
from jointembed.job.names import file_named, name_of, of_verb, stage_named, verb_of
from jointembed.settings import Settings
from jointembed.store.location import absolute, is_remote
from jointembed.verbs import GRAPHS, VERBS, Verb

S = TypeVar("S", bound=Settings)

# The verbs that can be stages, by name, in the order in which a job runs them.
STAGES = {verb.stage: verb for verb in VERBS if verb.output and verb.function}


@dataclass(frozen=True)
class Stage:
    """One table of a job file, validated and ready to run."""

    name: str  # as its table is headed: "embed", or "embed.log"
    verb: Verb
    function: Callable[..., Any]
    settings: Settings
    reads: tuple[str, ...] = ()  # its inputs: the names of earlier stages, or GRAPHS
    optional: bool = False  # whether it is skipped, and not refused, without its required modules
    grouped_by: str | None = None  # the stage of communities, among `reads`, that `by` means

    @property
    def output(self) -> str:
        """Its file in the job's folder."""
        return file_named(self.verb.output, name_of(self.name))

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
        if self.grouped_by:
            options["by"] = inputs[self.reads.index(self.grouped_by)]
            if not takes_a_list:
                inputs = inputs[:-1]
        if self.verb.refits:
            options["graphs"] = inputs[-1]
            inputs = inputs[:-1]
        if inputs and takes_a_list:
            return self.function(inputs, **options)
        return self.function(*inputs, **options)


def build_stage(
    name: str, table: Mapping[str, Any], base: str, others: Collection[str] = ()
) -> Stage:
    """Validate the table [name], whose paths are relative to the folder `base`.

    `others` has the names of the job's other tables, which decide what the stage reads by default.
    """
    verb = STAGES[verb_of(name)]
    # Three keys belong to the job and not to the verb: `model`, `result` and `optional`. A table
    # has only those that give it a choice.
    values = dict(table)
    job_keys = []

    models = {other.name.split()[-1]: other for other in VERBS if other.stage == verb.stage}
    if len(models) > 1:
        job_keys.append("model")
        verb = models[_choice("model", values.pop("model", None), list(models))]

    result = None
    if verb.reads not in ((), (GRAPHS,)):
        job_keys.append("result")
        result = values.pop("result", None)
    reads = _main_input(name, result, others)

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
    by = getattr(settings, "by", None)
    grouped_by = _maker("by", by, name, of_verb("communities", others)) if by else None
    if grouped_by:
        reads = (*reads, grouped_by)
    function = verb.load("run", verb.function)
    return Stage(name, verb, function, settings, reads, optional, grouped_by)


def in_running_order(names: Collection[str]) -> list[str]:
    """By verb. The tables of one verb keep their order."""
    return [name for verb in STAGES for name in of_verb(verb, names)]


def may_repeat(verb: str) -> bool:
    """A job has one collection, and one report."""
    return bool(STAGES[verb].reads)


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
    # For each stage, its own settings and those of the stages that lead to it, by verb.
    lineages: dict[str, dict[str, Settings]] = {GRAPHS: {}}
    for stage in stages:
        lineage = {stage.verb.stage: stage.settings}
        for name in stage.reads:
            if name not in lineages:
                raise InputError(f"[{stage.name}] needs the result of [{name}]. Add that table.")
            lineage |= lineages[name]
        stage.settings.check_job(lineage)
        lineages[stage.name] = lineage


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


def _main_input(name: str, result: Any, others: Collection[str]) -> tuple[str, ...]:
    """The stage whose output the table [name] reads, or GRAPHS; nothing if it has no input.

    `result` is the table's key of that name, if it has one. By default the verb reads the first of
    its possible inputs that the job has.
    """
    kinds = STAGES[verb_of(name)].reads
    if not kinds:
        return ()
    verbs = {_result_name(verb): verb_name for verb_name, verb in STAGES.items()} | {GRAPHS: GRAPHS}
    makers = {kind: of_verb(verbs[kind], [GRAPHS, *others]) for kind in kinds}
    candidates = [stage for kind in kinds for stage in makers[kind]]
    present = [kind for kind in kinds if makers[kind]]
    choices = dict.fromkeys([*present, *map(_file_stem, candidates), *kinds])
    stated = [stage for stage in candidates if _file_stem(stage) == result]
    if stated:
        return (stated[0],)
    result = _choice("result", result, list(choices))
    # `check_connected` asks for a table that is lacking.
    return (_maker("result", result, name, candidates) or verbs[result],)


def _maker(key: str, value: str, reader: str, candidates: list[str]) -> str | None:
    """Which of the `candidates` the table [reader] means by `key = value`, if any.

    The value is a file's stem, such as "fit-log", or the kind "fit". Of several fits, that is the
    one with the reader's own name, or else the one without a name.
    """
    by_stem = {_file_stem(stage): stage for stage in candidates}
    of_kind = [stem for stem in by_stem if stem.partition("-")[0] == value]
    if len(of_kind) == 1:
        return by_stem[of_kind[0]]
    if not of_kind:
        return by_stem.get(value)
    verb = verb_of(by_stem[of_kind[0]])
    for stage in (stage_named(verb, name_of(reader)), verb):
        if stage in candidates:
            return stage
    choices = " or ".join(f'{key} = "{stem}"' for stem in of_kind)
    raise InputError(f"The job has several [{verb}] tables. Say which is meant, with {choices}.")


def _file_stem(stage: str) -> str:
    """What other tables call a stage's output: "fit-log" for fit-log.zarr."""
    if stage == GRAPHS:
        return GRAPHS
    return file_named(STAGES[verb_of(stage)].output, name_of(stage)).partition(".")[0]


def _may_be_optional(verb: Verb) -> bool:
    """Whether a stage can need the `torch` extra, and no other stage can need its result."""
    can_need_torch = "device" in verb.settings_class.model_fields
    can_be_read = any(_result_name(verb) in other.reads for other in VERBS)
    return can_need_torch and not can_be_read


def _result_name(verb: Verb) -> str:
    """What `Verb.reads` calls the kind of the verb's output: "fit" for fit.zarr."""
    return verb.output.partition(".")[0]


def _choice(key: str, value: Any, choices: Sequence[str]) -> str:
    """A key's `value`, which must be one of the `choices`. The first of them is the default."""
    if value is None:
        return choices[0]
    if value not in choices:
        raise InputError(f"'{key}' cannot be {value!r}. {suggestion(str(value), choices)}")
    return value
