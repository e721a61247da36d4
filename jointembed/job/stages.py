"""The stages that a job can have. Each calls one verb, with that verb's own settings."""

import os
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jointembed as je
from jointembed.errors import InputError, suggestion
from jointembed.settings import Settings
from jointembed.store.location import absolute, is_remote
from jointembed.verbs import GRAPHS, VERBS, Verb

STAGES = {verb.stage: verb for verb in VERBS if verb.output and verb.function}


@dataclass(frozen=True)
class Stage:
    verb: Verb
    function: Callable[..., Any]
    settings: Settings
    reads: tuple[str, ...] = ()  # earlier stages, or GRAPHS
    optional: bool = False

    @property
    def name(self) -> str:
        return self.verb.stage

    @property
    def output(self) -> str:
        """Its file in the job's folder."""
        return self.verb.output

    @property
    def makes_graphs(self) -> bool:
        return _stem(self.verb) == GRAPHS

    @property
    def modules(self) -> tuple[str, ...]:
        """What it needs of the `torch` extra."""
        if getattr(self.settings, "forecast", None):
            return ()
        return self.verb.needs or ("torch",) * (getattr(self.settings, "device", "") == "cuda")

    @cached_property
    def files(self) -> dict[str, list[str]]:
        """The user's files that it reads, by setting, as they were first found."""
        return self.find_files()

    def find_files(self) -> dict[str, list[str]]:
        return self.settings.input_files()

    def run(self, inputs: list[Any], **options: Any) -> Any:
        """Call the verb on what it `reads`. The `options` take the place of its own settings."""
        options = self.settings.model_dump(exclude_unset=True) | options
        if self.verb.refits:
            *inputs, options["graphs"] = inputs
        if inputs and self.verb.arguments.endswith("..."):
            inputs = [inputs]
        return self.function(*inputs, **options)


def build_stage(
    name: str, table: Mapping[str, Any], base: str, others: Container[str] = ()
) -> Stage:
    """Validate a stage's table, whose paths are relative to the folder `base`.

    Unless it says otherwise, it reads the first of its verb's inputs that the `others` make.
    """
    values, verb = dict(table), STAGES[name]
    models = {each.name.split()[-1]: each for each in VERBS if each.stage == name}
    # These keys are the job's and not the verb's, and a table has those that give it a choice.
    offered = {"model": len(models) > 1, "result": len(verb.reads) > 1, "optional": verb.needs}
    own = {key: values.pop(key, None) for key in offered if offered[key]}
    verb = models[_choose(own, "model", *models)]
    optional = False if own.get("optional") is None else own["optional"]
    if not isinstance(optional, bool):
        raise InputError(f"'optional' cannot be {optional!r}: write true or false.")
    makers = {_stem(each): stage for stage, each in STAGES.items()} | {GRAPHS: GRAPHS}
    stems = sorted(verb.reads, key=lambda stem: stem != GRAPHS and makers[stem] not in others)
    reads: tuple = (makers[_choose(own, "result", *stems)],) if stems else ()
    settings = anchored(verb.settings_class.build(values, also=own), base).in_job(reads)
    reads += (GRAPHS,) * verb.refits
    return Stage(verb, getattr(je, verb.function), settings, reads, optional)


def anchored(settings: Any, base: str) -> Any:
    """The settings, with each path taken from the folder `base`."""
    paths: dict[str, Any] = {}
    for name in settings.path_fields():
        if isinstance(value := getattr(settings, name), str):
            paths[name] = _from(base, value)
        elif value:
            paths[name] = tuple(_from(base, path) for path in value)
    return settings.model_copy(update=paths)


def _from(base: str, path: str) -> str:
    return absolute(path if is_remote(path) else os.path.join(base, os.path.expanduser(path)))


def _stem(verb: Verb) -> str:
    return verb.output.partition(".")[0]


def _choose(given: dict[str, Any], key: str, *choices: str) -> str:
    """The first choice is the default."""
    choice = choices[0] if given.get(key) is None else given[key]
    if choice not in choices:
        raise InputError(f"'{key}' cannot be {choice!r}. {suggestion(str(choice), choices)}")
    return choice
