"""What every verb does around its work: read options, find a runner, stamp and write."""

import hashlib
import inspect
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from inspect import Parameter, Signature
from typing import Any, Generic, TypeVar

import pandas as pd
import xarray as xr
from pydantic.fields import FieldInfo

from jointembed import declarations, layout, progress, schema
from jointembed.analyses import grouping
from jointembed.cluster.placement import runner_for
from jointembed.graphs import Graphs
from jointembed.graphs.passes import NO_CHECKPOINT, Checkpoint
from jointembed.graphs.space import space_attributes
from jointembed.runner import Runner
from jointembed.settings import DATA_FRAME, ClusterSettings, OutputSettings, Settings
from jointembed.store.atomic import check_output
from jointembed.store.checkpoints import FolderCheckpoint
from jointembed.store.collections import digest_of_ids
from jointembed.store.datasets import plain_values
from jointembed.store.inputs import check_apart, check_input
from jointembed.store.location import absolute
from jointembed.store.opening import look_up
from jointembed.store.results import location_of, write_result
from jointembed.verbs import BY_KIND
from jointembed.version import __version__

S = TypeVar("S", bound=Settings)
G = TypeVar("G", bound=Graphs | xr.Dataset)
F = TypeVar("F", bound=Callable[..., Any])

# Stored collections above this size go to worker processes when no place is named. A lower limit
# spares this process's memory, and makes smaller analyses wait for workers to start.
LARGE_BYTES = 2**31
# The settings that take a table, as a path or as a DataFrame.
_TABLE_SETTINGS = ("covariates", "pairs", "test", "exclude")


class Request(Generic[S]):
    """One call of a verb: what its user asked for, where the work runs, and where it is written.

    A verb makes one first, so that a wrong option or a harmful output is refused before any work.
    It then takes a `runner`, and hands its Dataset to `finish`.

    Parameters
    ----------
    settings_class : type
        The verb's own settings.
    options : mapping
        The call's keywords: those settings, the fields of `ClusterSettings` and `OutputSettings`,
        a Dask `client`, and a `checkpoint` folder to resume from.
    *inputs
        What the verb was given to read, which its output must leave alone.
    """

    def __init__(self, settings_class: type[S], options: Mapping[str, Any], *inputs: Any) -> None:
        options = dict(options)
        self.client = options.pop("client", None)
        self._checkpoint_folder = options.pop("checkpoint", None)
        self.cluster = ClusterSettings.build(_pop_fields(options, ClusterSettings))
        destination = OutputSettings.build(_pop_fields(options, OutputSettings))

        self._communities = None
        if "by" in settings_class.model_fields and grouping.is_result(options.get("by")):
            inputs = (*inputs, options["by"])
            self._communities = grouping.names_of(options["by"])
            options["by"] = grouping.COLUMN

        # Settings are stored as JSON, so a word stands in them for each DataFrame.
        self._frames = {}
        for name in _TABLE_SETTINGS:
            if isinstance(options.get(name), pd.DataFrame):
                self._frames[name] = options[name]
                options[name] = DATA_FRAME
        other_keywords = [*ClusterSettings.model_fields, *OutputSettings.model_fields, "client"]
        self.settings = settings_class.build(options, other_keywords)
        self.table = self.given("covariates")
        self.tables = _paths_of_tables(self.settings)

        self.output = absolute(destination.output) if destination.output else None
        self.overwrite = destination.overwrite
        if self.output:
            protect(self.output, *inputs)
            check_apart(self.output, self.tables)
            self.check_output(self.output)

    def given(self, name: str) -> Any:
        """The table of that setting, or its path, or None."""
        return self._frames.get(name, getattr(self.settings, name, None))

    def with_groups(self, subject: G) -> G:
        """A collection or a fit, with the communities in its vertex table if `by` gave any."""
        if self._communities is None:
            return subject
        return grouping.with_communities(subject, self._communities)

    def check_output(self, output: str) -> None:
        """The verbs that write a collection override this."""
        check_output(output, self.overwrite)

    def runner(
        self, *inputs: str | None, large: bool, writes: bool = False
    ) -> AbstractContextManager[Runner]:
        """A runner whose workers can read `inputs` and, if it `writes`, write beside the output.

        Unless the user names a place, `large` work goes to processes, and other work to threads.
        """
        to_read = [location for location in inputs if location]
        to_write = [os.path.dirname(self.output)] if writes and self.output else []
        return runner_for(self.cluster, self.client, large, to_read, to_write)

    def runner_over(self, graphs: Graphs) -> AbstractContextManager[Runner]:
        """A runner for passes over a collection."""
        return self.runner(graphs.path, large=bool(graphs.path) and graphs.nbytes > LARGE_BYTES)

    def checkpoint(self, graphs: Graphs) -> Checkpoint:
        """Saved steps of this very work: other data or settings get another folder."""
        fingerprint = graphs.attrs.get("fingerprint") or graphs.attrs.get("taken_from")
        if self._checkpoint_folder is None or not fingerprint:
            return NO_CHECKPOINT
        data = fingerprint, graphs.space, graphs.covariates.to_csv()
        work = __version__, data, self.settings.model_dump_json()
        name = hashlib.sha256(repr(work).encode()).hexdigest()[:16]
        return FolderCheckpoint.within(f"{absolute(self._checkpoint_folder)}/{name}")

    def finish(self, kind: str, result: xr.Dataset, source: Mapping[str, Any]) -> xr.Dataset:
        """Check the result, record how it was made, and write it if an output was asked for.

        `source` has the attributes that name its collection, as `source_of` gives them.
        """
        if declared := BY_KIND[kind].variables:
            result = result.drop_vars(layout.POSITIONS.values(), errors="ignore")
            result = declarations.annotated(result, declared)
        attrs = {
            **schema.identity(kind, source),
            "settings": self.settings.model_dump_json(),
            **source,
        }
        if self.tables:
            attrs["tables"] = json.dumps(self.tables)
        result.attrs = plain_values(attrs | result.attrs)
        result = layout.recorded(result)
        if self.output:
            progress.report("writing", 0, 0)  # the last moment at which to be cancelled
            write_result(result, self.output, self.overwrite)
        return result


def _pop_fields(options: dict[str, Any], settings_class: type[Settings]) -> dict[str, Any]:
    return {name: options.pop(name) for name in settings_class.model_fields if name in options}


def _paths_of_tables(settings: Settings) -> list[str]:
    values = [getattr(settings, name, None) for name in (*_TABLE_SETTINGS, "vertices")]
    return [absolute(value) for value in values if isinstance(value, str) and value != DATA_FRAME]


def protect(output: str, *inputs: Any) -> None:
    """Refuse an output that would harm one of a verb's inputs, or what that was made from."""
    for given in inputs:
        if isinstance(given, str | os.PathLike):
            store = look_up(given)
            check_input(output, store.location, store.attributes())
        elif isinstance(given, Graphs):
            check_input(output, given.origin, given.attrs)
        elif isinstance(given, xr.Dataset | xr.DataArray):
            check_input(output, location_of(given), given.attrs)


def source_of(graphs: Graphs) -> dict[str, Any]:
    """The attributes by which a result names its collection, and records its space."""
    fingerprint = graphs.attrs.get("fingerprint", "")
    return {
        "source": graphs.path or "",
        "source_fingerprint": fingerprint,
        "source_ids": digest_of_ids(graphs) if fingerprint else "",
        **space_attributes(graphs.space),
    }


def takes(settings_class: type[Settings]) -> Callable[[F], F]:
    """Spell out a verb's `**options` in its signature and docstring, for help() and stubs."""
    fields = {
        **settings_class.model_fields,
        **OutputSettings.model_fields,
        **ClusterSettings.model_fields,
    }

    def describe(function: F) -> F:
        signature = _with_keywords(inspect.signature(function), fields)
        function.__doc__ = _with_parameters(inspect.getdoc(function) or "", fields)
        vars(function).update(__signature__=signature, fields=fields)
        return function

    return describe


def _with_keywords(signature: Signature, fields: Mapping[str, FieldInfo]) -> Signature:
    """With a keyword for each field in the place of `**options`."""
    parameters = [p for p in signature.parameters.values() if p.kind is not Parameter.VAR_KEYWORD]
    for name, field in fields.items():
        if name not in signature.parameters:
            default = Parameter.empty if field.is_required() else field.default
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
    for name in ("client", "checkpoint"):
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None))
    return signature.replace(parameters=parameters)


def _with_parameters(docstring: str, fields: Mapping[str, FieldInfo]) -> str:
    """A NumPy-style docstring whose `Parameters` end with those fields that it does not list."""
    lines = []
    if "Parameters\n---" not in docstring:
        lines += ["", "Parameters", "----------"]
    before_returns = docstring.partition("\nReturns\n")[0]
    for name, field in fields.items():
        is_listed = re.search(rf"^{name}( :.*)?\n    ", before_returns, re.MULTILINE)
        if not is_listed:
            default = "required" if field.is_required() else f"default {field.default!r}"
            lines += [f"{name} : {default}", f"    {field.description}"]
    # Any other underlined heading, or a doctest, comes after the parameters.
    later_section = re.search(r"\n\n(?!Parameters)(\w[\w ]*\n---|>>>)", docstring)
    end = later_section.start() if later_section else len(docstring)
    return "\n".join([docstring[:end], *lines]) + docstring[end:]
