"""What every verb does around its work: read options, find a runner, stamp and write."""

import hashlib
import inspect
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar

import pandas as pd
import xarray as xr
from pydantic.fields import FieldInfo

from jointembed import declarations, layout, progress, schema
from jointembed.cluster.placement import runner_for
from jointembed.graphs import Graphs
from jointembed.graphs.passes import NO_CHECKPOINT, Checkpoint
from jointembed.runner import Runner
from jointembed.settings import DATA_FRAME, ClusterSettings, OutputSettings, Settings
from jointembed.store.atomic import check_output
from jointembed.store.checkpoints import FolderCheckpoint
from jointembed.store.datasets import plain_values
from jointembed.store.inputs import check_apart, check_origins, stored_attributes
from jointembed.store.location import absolute
from jointembed.store.results import write_result
from jointembed.verbs import BY_KIND
from jointembed.version import __version__

S = TypeVar("S", bound=Settings)
F = TypeVar("F", bound=Callable[..., Any])

# Stored collections above this size go to worker processes when no place is named.
LARGE_BYTES = 2**31
_TABLES = ("covariates", "pairs", "test", "exclude")  # settings that take a path or a DataFrame


class Request(Generic[S]):
    """One call's keyword options, validated before any work.

    Besides the verb's own settings they may hold those of `ClusterSettings` and
    `OutputSettings`, a Dask `client`, and a `checkpoint` folder to resume from. The `inputs` are
    what the verb was given to read, which its output must leave alone.
    """

    def __init__(self, model: type[S], options: Mapping[str, Any], *inputs: Any) -> None:
        rest = dict(options)
        self.client = rest.pop("client", None)
        self._checkpoints = rest.pop("checkpoint", None)
        self.cluster = ClusterSettings.build(_remove_fields(rest, ClusterSettings))
        destination = OutputSettings.build(_remove_fields(rest, OutputSettings))
        others = [*ClusterSettings.model_fields, *OutputSettings.model_fields, "client"]
        self._frames = {k: rest[k] for k in _TABLES if isinstance(rest.get(k), pd.DataFrame)}
        self.settings = model.build(rest | dict.fromkeys(self._frames, DATA_FRAME), others)
        self.table = self.given("covariates")
        self.output = absolute(destination.output) if destination.output else None
        self.overwrite = destination.overwrite
        named = [getattr(self.settings, name, None) for name in (*_TABLES, "vertices")]
        self.tables = [absolute(x) for x in named if isinstance(x, str) and x != DATA_FRAME]
        if self.output:
            protect(self.output, *inputs)
            check_apart(self.output, self.tables)
            self.check_output(self.output)

    def given(self, name: str) -> Any:
        """The table of that setting, or its path, or None."""
        return self._frames.get(name, getattr(self.settings, name, None))

    def check_output(self, output: str) -> None:
        check_output(output, self.overwrite)

    def runner(
        self, *inputs: str | None, large: bool, writes: bool = False
    ) -> AbstractContextManager[Runner]:
        """A runner whose workers can read `inputs` and, if it `writes`, write beside the output."""
        folders = [os.path.dirname(self.output)] if writes and self.output else []
        return runner_for(self.cluster, self.client, large, list(filter(None, inputs)), folders)

    def runner_over(self, graphs: Graphs) -> AbstractContextManager[Runner]:
        return self.runner(graphs.path, large=bool(graphs.path) and graphs.nbytes > LARGE_BYTES)

    def checkpoint(self, graphs: Graphs) -> Checkpoint:
        """Saved steps of this very work: other data or settings get another folder."""
        fingerprint = graphs.attrs.get("fingerprint") or graphs.attrs.get("taken_from")
        if self._checkpoints is None or not fingerprint:
            return NO_CHECKPOINT
        work = __version__, fingerprint, graphs.covariates.to_csv(), self.settings.model_dump_json()
        name = hashlib.sha256(repr(work).encode()).hexdigest()[:16]
        return FolderCheckpoint.within(f"{absolute(self._checkpoints)}/{name}")

    def finish(self, kind: str, result: xr.Dataset, source: Mapping[str, Any]) -> xr.Dataset:
        """Check the result, record how it was made, and write it if an output was asked for."""
        if declared := BY_KIND[kind].variables:
            result = result.drop_vars(layout.POSITIONS.values(), errors="ignore")
            result = declarations.annotated(result, declared)
        made = {"settings": self.settings.model_dump_json(), **source}
        made |= {"tables": json.dumps(self.tables)} if self.tables else {}
        result.attrs = plain_values({**schema.identity(kind), **made, **result.attrs})
        result = layout.recorded(result)
        if self.output:
            progress.report("writing", 0, 0)  # the last moment at which to be cancelled
            write_result(result, self.output, self.overwrite)
        return result


def protect(output: str, *inputs: Any) -> None:
    """Refuse an output that would harm one of a verb's inputs, or what that was made from."""
    for given in inputs:
        if isinstance(given, str | os.PathLike):
            location: Any = absolute(given)
            attrs = stored_attributes(location)
        elif isinstance(given, Graphs):
            location, attrs = given.origin, given.attrs
        elif isinstance(given, xr.Dataset | xr.DataArray):
            location, attrs = given.encoding.get("source"), given.attrs
        else:
            continue
        check_apart(output, [location] if isinstance(location, str) else [])
        check_origins(output, attrs)


def source_of(graphs: Graphs) -> dict[str, Any]:
    """The attributes by which a result names its collection, and says if that is directed."""
    named = {"source": graphs.path or "", "source_fingerprint": graphs.attrs.get("fingerprint", "")}
    return named | {"directed": True} if graphs.directed else named


def takes(model: type[Settings]) -> Callable[[F], F]:
    """Spell out a verb's `**options` in its signature and docstring, for help() and stubs."""

    def describe(function: F) -> F:
        signature = inspect.signature(function)
        named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        fields = model.model_fields | OutputSettings.model_fields | ClusterSettings.model_fields
        keyword = inspect.Parameter.KEYWORD_ONLY
        for name, field in fields.items():
            if name not in signature.parameters:
                default = inspect.Parameter.empty if field.is_required() else field.default
                named.append(inspect.Parameter(name, keyword, default=default))
        named += [inspect.Parameter(n, keyword, default=None) for n in ("client", "checkpoint")]
        function.__doc__ = _with_parameters(inspect.getdoc(function) or "", fields)
        vars(function).update(__signature__=signature.replace(parameters=named), fields=fields)
        return function

    return describe


def _with_parameters(docstring: str, fields: Mapping[str, FieldInfo]) -> str:
    """A NumPy-style docstring whose `Parameters` end with those fields that it does not list."""
    lines = []
    for name, field in fields.items():
        if not re.search(rf"^{name}( :.*)?\n    ", docstring.partition("\nReturns\n")[0], re.M):
            default = "required" if field.is_required() else f"default {field.default!r}"
            lines += [f"{name} : {default}", f"    {field.description}"]
    if "Parameters\n---" not in docstring:
        lines = ["", "Parameters", "----------", *lines]
    later_section = re.search(r"\n\n(?!Parameters)(\w[\w ]*\n---|>>>)", docstring)
    end = later_section.start() if later_section else len(docstring)
    return "\n".join([docstring[:end], *lines]) + docstring[end:]


def _remove_fields(options: dict[str, Any], model: type[Settings]) -> dict[str, Any]:
    return {name: options.pop(name) for name in model.model_fields if name in options}
