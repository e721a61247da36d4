"""A flag for each field of a settings class. Values stay text: the settings parse and check."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, get_args, get_origin

import click
from click.shell_completion import CompletionItem
from pydantic.fields import FieldInfo

from jointembed.settings import COMMA_SEPARATED, IS_PATH, Settings

_SHORT_FLAGS = {"n_components": "-d", "output": "-o", "n_communities": "-k", "n_clusters": "-k"}
_LIST_ENDING = ",..."  # of the placeholder for comma-separated values


class StrictCommand(click.Command):
    """Refuses an option that is given twice, where click would silently keep the last value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # completion must not fail
            _, _, used = self.make_parser(ctx).parse_args(list(args))
            for option in used:
                if used.count(option) > 1 and _could_conflict(option):
                    raise click.UsageError(_repetition_message(option), ctx)
        return super().parse_args(ctx, args)


def _could_conflict(option: Any) -> bool:
    """Whether it holds one value, or is a switch with an opposite. A plain switch may repeat."""
    if not isinstance(option, click.Option) or option.multiple:
        return False
    return bool(option.metavar or option.secondary_opts)


def _repetition_message(option: Any) -> str:
    is_list = str(option.metavar).endswith(_LIST_ENDING)
    remedy = "Give it once, as in a,b." if is_list else "Give it once."
    return f"{option.opts[-1]} is given more than once. {remedy}"


def flags(model: type[Settings]) -> list[click.Parameter]:
    return [_flag(name, field) for name, field in model.model_fields.items()]


def typed(options: dict[str, Any]) -> dict[str, Any]:
    """Only the options that the user typed, so that the settings alone hold the defaults."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def complete_path(ctx: click.Context, param: click.Parameter, start: str) -> list[CompletionItem]:
    """On Tab, have the shell list files and folders."""
    return [CompletionItem(start, type="file")]


def _complete_choice(
    choices: list[str], ctx: click.Context, param: click.Parameter, start: str
) -> list[str]:
    """On Tab, the choices that fit. In a list such as `svd,me`, the last item is completed."""
    earlier, comma, last = start.rpartition(",")
    return [earlier + comma + choice for choice in choices if choice.startswith(last)]


def _flag(name: str, field: FieldInfo) -> click.Option:
    spelling = name.replace("_", "-")
    if field.annotation is bool:
        switch = f"--{spelling}/--no-{spelling}" if field.default else f"--{spelling}"
        return click.Option([switch, name], is_flag=True, default=None, help=field.description)

    names = [f"--{spelling}", name]
    if name in _SHORT_FLAGS:
        names.insert(0, _SHORT_FLAGS[name])
    parts = [*_type_parts(field.annotation), *field.metadata]
    complete_choice = partial(_complete_choice, _choices(parts))
    return click.Option(
        names,
        metavar=_placeholder(parts),
        shell_complete=complete_path if IS_PATH in parts else complete_choice,
        required=field.is_required(),
        multiple=tuple in parts and COMMA_SEPARATED not in parts,
        help=_help(field),
    )


def _help(field: FieldInfo) -> str | None:
    default = field.default
    if isinstance(default, tuple):
        default = ",".join(map(str, default))
    if field.is_required() or default in (None, ""):
        return field.description
    return f"{field.description}  [default: {default}]"


def _type_parts(annotation: Any) -> Iterator[Any]:
    """What a type is built from: for `int | Literal["auto"]`, a union, int, Literal and "auto"."""
    yield get_origin(annotation) or annotation
    for argument in get_args(annotation):
        yield from _type_parts(argument)


def _choices(parts: list[Any]) -> list[str]:
    if Literal not in parts:
        return []
    return [part for part in parts if isinstance(part, str)]


def _placeholder(parts: list[Any]) -> str:
    """What the help shows for a flag's value, such as `N|auto` or `svg|pdf|png,...`."""
    words = [word for part, word in [(IS_PATH, "PATH"), (int, "N"), (float, "X")] if part in parts]
    placeholder = "|".join(words + _choices(parts)) or "TEXT"
    return placeholder + _LIST_ENDING if COMMA_SEPARATED in parts else placeholder
