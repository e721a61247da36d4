"""A job may have several tables of one verb. Their names tell their stages and files apart.

| In the job file                       | Stage           | File                   |
|---------------------------------------|-----------------|------------------------|
| `[associate]`                         | `associate`     | `association.zarr`     |
| `[associate.sex]`                     | `associate.sex` | `association-sex.zarr` |
| `[[associate]]` with `name = "sex"`   | the same        | the same               |
| `[[associate]]` with `target = "sex"` | the same        | the same               |
| `[[embed]]`, and then another         | `embed.2`       | `fit-2.zarr`           |

So a table with a name or a target keeps its results when others are added, removed or reordered.
"""

import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

from jointembed.errors import InputError

Table = dict[str, Any]
Tables = dict[str, Table]  # by the name of each one's stage

# These may be written as tables, as in [associate.where], and so name no stage.
_SETTINGS_THAT_ARE_TABLES = ("where", "reference")
_LONGEST_NAME = 60  # in characters, each of up to four bytes in a file's name


def verb_of(stage: str) -> str:
    """Of associate.sex, that is associate."""
    return stage.partition(".")[0]


def name_of(stage: str) -> str:
    """Of associate.sex, that is sex. A plain table has the empty name."""
    return stage.partition(".")[2]


def stage_named(verb: str, name: str) -> str:
    return f"{verb}.{name}" if name else verb


def of_verb(verb: str, stages: Iterable[str]) -> list[str]:
    return [stage for stage in stages if verb_of(stage) == verb]


def file_named(plain_file: str, name: str) -> str:
    """With the name log, fit.zarr becomes fit-log.zarr."""
    return plain_file.replace(".", f"-{name}.") if name else plain_file


def tables_of(verb: str, content: Any, headings: Container[str]) -> Tables:
    """The verb's tables in order, from all that a file with these `headings` has under its name."""
    if isinstance(content, dict):
        content = _headed(verb, content, headings)
    if not (isinstance(content, list) and all(isinstance(table, dict) for table in content)):
        raise InputError(f"'{verb}' must be a table, headed [{verb}].")

    # Some file systems take "Sex" and "sex" for one name.
    taken: set[str] = set()
    for table in content:
        if "name" in table:
            name = _checked(table["name"], verb)
            if name.casefold() in taken:
                raise InputError(f"Two [{verb}] tables have the name '{name}'. Rename one.")
            taken.add(name.casefold())

    tables = {}
    for table in content:
        settings = dict(table)
        name = str(settings.pop("name")) if "name" in table else _default_name(table, taken)
        taken.add(name.casefold())
        tables[stage_named(verb, name)] = settings
    return tables


def _headed(verb: str, content: Table, headings: Container[str]) -> list[Table]:
    """[verb] and each [verb.NAME], as they would be written with [[verb]] and `name`."""
    own, named = {}, []
    for key, value in content.items():
        if _may_be_stage(key, value) and stage_named(verb, key) in headings:
            named.append({"name": key, **value})
        else:
            own[key] = value
    has_plain = own or verb in headings or not named
    return [{"name": "", **own}, *named] if has_plain else named


def _may_be_stage(key: str, value: Any) -> bool:
    return isinstance(value, dict) and key not in _SETTINGS_THAT_ARE_TABLES


def unnested(verb: str, table: Mapping[str, Any]) -> Tables:
    """Of what a sweep has under a verb: the settings for all its tables, and those for each."""
    own, inner = {}, {}
    for key, value in table.items():
        if _may_be_stage(key, value):
            inner[stage_named(verb, key)] = value
        else:
            own[key] = value
    return {verb: own, **inner} if own or not inner else inner


def _checked(name: Any, verb: str) -> str:
    is_text_or_count = type(name) in (str, int)
    if not (is_text_or_count and re.fullmatch(rf"[\w-]{{0,{_LONGEST_NAME}}}", str(name))):
        raise InputError(
            f"A [{verb}] table cannot have the name {name!r}, which becomes part of a file's name. "
            f"Use up to {_LONGEST_NAME} letters, digits, _ and -."
        )
    return str(name)


def _default_name(table: Table, taken: set[str]) -> str:
    """Its target, if it has one. Where that name is taken, a number from 2 follows it."""
    words = re.findall(r"\w+", str(table.get("target", "")))
    name = plain = "-".join(words)[:_LONGEST_NAME]
    number = 1
    while name.casefold() in taken:
        number += 1
        name = f"{plain}-{number}" if plain else str(number)
    return name
