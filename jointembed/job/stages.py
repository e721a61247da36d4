"""The stages that a job can have. Each calls one verb, with that verb's own settings."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pkgutil import resolve_name
from typing import Any, NamedTuple

import jointembed as je
from jointembed.errors import InputError, suggestion
from jointembed.formats.sources import find_files
from jointembed.settings.base import Settings
from jointembed.store.location import absolute, is_remote

GRAPHS = "graphs"  # stands for the collection, whichever stage made it


@dataclass(frozen=True)
class Stage:
    name: str
    output: str  # within the job's folder
    function: Callable[..., Any]
    settings: Settings
    reads: tuple[str, ...] = ()  # earlier stages, or GRAPHS
    optional: bool = False

    @property
    def modules(self) -> tuple[str, ...]:
        """What it needs of the `torch` extra."""
        if self.name == "linkpred":
            return ("torch", "torcheval")
        return ("torch",) if getattr(self.settings, "device", None) == "cuda" else ()

    @cached_property
    def files(self) -> dict[str, list[str]]:
        """The user's files that it reads, by setting."""
        paths = {name: getattr(self.settings, name) for name in self.settings.path_fields()}
        files = {name: [v] if isinstance(v, str) else list(v) for name, v in paths.items() if v}
        if self.name == "import":
            sources = files.pop("source")
            files["source"] = find_files(sources, list(chain(*files.values())))[0]
        return files

    def run(self, inputs: list[str], **options: Any) -> None:
        options |= self.settings.model_dump(exclude_unset=True)
        if self.name == "import":
            self.function(list(options.pop("source")), **options)
        elif self.name == "report":
            self.function(inputs, **options)
        elif len(inputs) == 2:  # an analysis, and the graphs on which it refits
            self.function(inputs[0], graphs=inputs[1], **options)
        else:
            self.function(*inputs, **options)


class _Verb(NamedTuple):
    function: str
    settings: str
    output: str = "graphs.zarr"
    reads: tuple[str, ...] = ()


_FIT = ("embed", GRAPHS)
_VERBS = {
    "import": _Verb("import_graphs", "importing:ImportSettings"),
    "embed": _Verb("embed", "embedding:EmbedSettings", "fit.zarr", (GRAPHS,)),
    "regress": _Verb("regress", "prediction:RegressSettings", "regression.zarr", _FIT),
    "classify": _Verb("classify", "prediction:ClassifySettings", "classes.zarr", _FIT),
    "interpret": _Verb(
        "interpret", "interpretation:InterpretSettings", "interpretation.zarr", _FIT
    ),
    "linkpred": _Verb("linkpred", "links:LinkSettings", "links.zarr", (GRAPHS,)),
    "report": _Verb("report", "reporting:ReportSettings", "report.html"),
}
_MODELS = {
    "mreg": _Verb("simulate_mreg", "mreg:MregSettings"),
    "sbm": _Verb("simulate_sbm", "sbm:SbmSettings"),
    "overlapping-sbm": _Verb("simulate_overlapping_sbm", "sbm:OverlappingSbmSettings"),
}
# Keys of a table that are the job's and not the verb's.
_OWN_KEYS = {"simulate": ("model",), "interpret": ("result",), "linkpred": ("optional",)}
ORDER = ("simulate", *_VERBS)


def build_stage(name: str, table: Mapping[str, Any], base: str) -> Stage:
    """Validate a stage's table, whose paths are relative to the folder `base`."""
    values = dict(table)
    verb = _MODELS[_choose(values, "model", *_MODELS)] if name == "simulate" else _VERBS[name]
    optional = name == "linkpred" and values.pop("optional", False)
    if not isinstance(optional, bool):
        raise InputError(f"'optional' cannot be {optional!r}: write true or false.")
    if name == "import" and values.get("append"):
        raise InputError("A job makes its collection anew. List every file in 'source' instead.")
    if name == "interpret" and _choose(values, "result", "fit", "regression") == "regression":
        verb = verb._replace(reads=("regress", GRAPHS))
    own = _OWN_KEYS.get(name, ())
    settings = resolve_name(f"jointembed.settings.{verb.settings}").build(values, also=own)
    stage = Stage(name, verb.output, getattr(je, verb.function), settings, verb.reads, optional)
    return replace(stage, settings=anchored(settings, base))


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


def _choose(values: dict[str, Any], key: str, *choices: str) -> str:
    """Take out a key that belongs to the job and not to the verb. The first choice is default."""
    choice = values.pop(key, choices[0])
    if choice not in choices:
        raise InputError(f"'{key}' cannot be {choice!r}. {suggestion(str(choice), choices)}")
    return choice
