"""Datasets, functions and commands as plain values, which JSON can keep."""

import hashlib
import inspect
import json
from pathlib import Path

import click
import numpy as np
import pandas as pd
import xarray as xr

import jointembed as je

HERE = Path(__file__).parent


def recorded(name):
    return json.loads((HERE / f"{name}.json").read_text(encoding="utf-8"))


def opened(path):
    return (je.open_graphs if is_collection(path) else je.open_result)(path)


def is_collection(path):
    root = Path(path, "zarr.json")
    return root.exists() and json.loads(root.read_bytes())["attributes"]["kind"] == "collection"


def as_dataset(thing):
    if isinstance(thing, pd.DataFrame):
        return xr.Dataset({name: ("row", column.to_numpy()) for name, column in thing.items()})
    if isinstance(thing, xr.Dataset):
        return thing
    matrices = thing.to_xarray().values
    variables = {
        "entry_position": ("entry", np.flatnonzero(matrices)),
        "entry_weight": ("entry", matrices[matrices != 0]),
        **thing.truth.data_vars.variables,
    }
    for dim, table in (("graph", thing.covariates), ("vertex", thing.vertices)):
        variables |= {name: (dim, column.to_numpy()) for name, column in table.items()}
        variables[dim] = (dim, table.index.to_numpy())
    return xr.Dataset(variables, attrs=thing.attrs)


def digests(dataset):
    """Each variable's dimensions, with a digest of its exact values."""
    return {
        name: f"({', '.join(each.dims)}) {_digest(each.values.tolist())}"
        for name, each in dataset.variables.items()
    }


def _digest(values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]


def parameters(function):
    """In order, each parameter's kind and its default, if it has one."""
    return {
        name: each.kind.description + ("" if each.default is each.empty else f" = {each.default!r}")
        for name, each in inspect.signature(function).parameters.items()
    }


def commands(command, name="jointembed"):
    """The arguments and flags of a command, and of all those under it."""
    context, arguments, flags = click.Context(command, **command.context_settings), [], {}
    for each in command.get_params(context):
        traits = {"required": each.required, "repeatable": each.multiple or each.nargs == -1}
        words = [word for word, holds in traits.items() if holds]
        if isinstance(each, click.Argument):
            arguments.append(" ".join(["value", *words]))
            continue
        for spellings in (each.opts, each.secondary_opts):
            for flag in spellings:
                meaning = [] if flag.startswith("--") else [f"for {max(spellings, key=len)}"]
                flags[flag] = " ".join(["switch" if each.is_flag else "value", *words, *meaning])
    found = {name: {"arguments": arguments, "flags": flags}}
    for below in command.list_commands(context) if isinstance(command, click.Group) else ():
        found |= commands(command.get_command(context, below), f"{name} {below}")
    return found
