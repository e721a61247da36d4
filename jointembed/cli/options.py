"""Flags made from settings, so that an option has one name, default and description."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from jointembed.settings.base import COMMA_SEPARATED, IS_PATH, ClusterSettings, Settings

_SHORT_FLAGS = {"n_components": "-d"}


def flags(*models: type[Settings]) -> Callable[[Callable], Callable]:
    """A flag for each field. Values stay text: the settings parse and check them."""

    def decorate(command: Callable) -> Callable:
        fields = [item for model in models for item in model.model_fields.items()]
        for name, field in reversed(fields):
            command = _option(name, field)(command)
        return command

    return decorate


def verb_flags(model: type[Settings], output_required: bool = True) -> Callable:
    """A verb's own flags, then where its output goes and where it runs."""

    def decorate(command: Callable) -> Callable:
        command = flags(ClusterSettings)(command)
        command = click.option(
            "--overwrite", is_flag=True, help="Replace an output that jointembed wrote."
        )(command)
        command = click.option(
            "-o", "--output", metavar="PATH", required=output_required, help="Where to write."
        )(command)
        return flags(model)(command)

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Only the options that the user typed."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def _option(name: str, field: FieldInfo) -> Callable:
    flag = "--" + name.replace("_", "-")
    if field.annotation is bool:
        switch = f"{flag}/--no-{flag[2:]}" if field.default else flag
        return click.option(switch, name, is_flag=True, default=None, help=field.description)
    shown = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    unset = field.is_required() or shown in (None, "")
    parts = [*_parts(field.annotation), *field.metadata]
    return click.option(
        *([_SHORT_FLAGS[name]] if name in _SHORT_FLAGS else []),
        flag,
        name,
        metavar=_metavar(parts),
        required=field.is_required(),
        multiple=tuple in parts and COMMA_SEPARATED not in parts,
        help=field.description if unset else f"{field.description}  [default: {shown}]",
    )


def _parts(annotation: Any) -> Iterator[Any]:
    """Everything that a type annotation is built from."""
    yield get_origin(annotation) or annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _metavar(parts: list[Any]) -> str:
    kinds = [(IS_PATH, "PATH"), (int, "N"), (float, "X")]
    words = [word for kind, word in kinds if kind in parts]
    if Literal in parts:
        words += [part for part in parts if isinstance(part, str)]
    return ("|".join(words) or "TEXT") + (",..." if COMMA_SEPARATED in parts else "")
