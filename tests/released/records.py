"""Stores and commands as plain values, which JSON can keep."""

import hashlib
import inspect
import json
import re
from pathlib import Path

import click
import numpy as np
import pandas as pd
import xarray as xr

import jointembed as je

HERE = Path(__file__).parent


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def is_collection(path):
    root = Path(path, "zarr.json")
    return root.exists() and read_json(root)["attributes"]["kind"] == "collection"


def opened(path):
    return je.open_graphs(path) if is_collection(path) else je.open_result(path)


def as_dataset(thing):
    """Whatever a public function returns, as a Dataset."""
    if isinstance(thing, xr.Dataset):
        return thing
    if isinstance(thing, pd.DataFrame):
        return xr.Dataset({name: ("row", column.to_numpy()) for name, column in thing.items()})
    variables = {"matrices": thing.to_xarray().variable, **thing.truth.data_vars.variables}
    for dim, table in (("graph", thing.covariates), ("vertex", thing.vertices)):
        variables[dim] = (dim, table.index.to_numpy())
        for name, column in table.items():
            variables[name] = (dim, column.to_numpy())
    return xr.Dataset(variables, attrs=thing.attrs)


def digests(dataset):
    """Each variable's dimensions, with a digest of its exact values."""
    described = {}
    for name, variable in dataset.variables.items():
        values = variable.values
        if values.dtype.kind == "M":  # the same dates have other numbers in another unit
            values = np.datetime_as_string(values, unit="us")
        digest = hashlib.sha256(json.dumps(values.tolist()).encode()).hexdigest()[:12]
        described[name] = f"({', '.join(variable.dims)}) {digest}"
    return described


def shapes(dataset):
    """The data variables, each written as in "loadings(graph, component)"."""
    return {name: f"{name}({', '.join(array.dims)})" for name, array in dataset.data_vars.items()}


def required_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]


def flags_by_command(command, name="jointembed"):
    """For a command and all under it, each flag with the words that it takes, if it lists any."""
    context = click.Context(command, **command.context_settings)
    flags = {}
    for parameter in command.get_params(context):
        if isinstance(parameter, click.Option) and not parameter.hidden:
            values = parameter.make_metavar(context)  # such as [raw|log], or INTEGER
            for flag in parameter.opts + parameter.secondary_opts:
                flags[flag] = re.findall(r"[a-z][\w-]*", values) if "|" in values else []
    commands = {name: flags}
    if isinstance(command, click.Group):
        for below in command.list_commands(context):
            commands |= flags_by_command(command.get_command(context, below), f"{name} {below}")
    return commands
