"""What each column of a log holds."""

import re
from shlex import quote
from typing import NamedTuple

from jointembed.errors import InputError
from jointembed.formats.delimited import checks, headings, roles
from jointembed.formats.delimited.edge_header import CLOCK
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.headings import ENDS, fits, is_time
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import is_word

_NO_WEIGHTS = {"id", "idx", "index", "key", "label", "class", "type"}  # words in a heading
_DATE = re.compile(r"(19|20)\d{6}|\w+([-/.])\w+\2\d+|[\w ,]*[A-Za-z]{3}[\w ,]*\d{4}")
_AFTER_CLOCK = {"AM or PM": r"[AaPp][Mm]", "zone": r"[-+]\d\d:?\d\d|UTC|GMT"}


class Headings(NamedTuple):
    """The columns of a log's first file that has a header. Later files follow it."""

    header: list[str]
    roles: dict[str, int]


def describe(table: Table, earlier: Headings | None) -> Description:
    return roles.describe(table, table.options, lambda found: _set_roles(found, table, earlier))


def _set_roles(found: Description, table: Table, earlier: Headings | None) -> None:
    options = table.options
    if earlier:
        _set_as_before(found, earlier, options)
    body = [row + [""] * (found.width - len(row)) for row in table.spread(found.start)]
    if body:
        _set_time_parts(found, body[0], options.time_format)
    roles.set_by_heading(found, [*ENDS, "weight"], options)
    n_lacking = len(roles.lacking_ends(found))
    candidates = (
        roles.spare_columns(found)
        if len(roles.spare_columns(found)) >= n_lacking
        else roles.free_columns(found)
    )
    roles.set_ends_in_order(found, candidates)
    if len(candidates) > n_lacking > 0 and not options.two_sided:
        _ask_about_ends(found, body, candidates)

    if "weight" not in found.roles and not options.weight_column:
        _ask_about_weights(found, body)


def _set_as_before(found: Description, earlier: Headings, options: ImportOptions) -> None:
    """Columns keep their roles in any order. A file without a header has the earlier one."""
    is_alike = found.width == len(earlier.header) and found.roles["time"] == earlier.roles["time"]
    names = found.header or (earlier.header if is_alike else [])
    kept = {role: earlier.header[at] for role, at in earlier.roles.items() if role in roles.STATED}
    if all(names.count(heading) == 1 for heading in kept.values()):
        for role, heading in kept.items():
            if (getattr(options, f"{role}_column") or "1").isdecimal():
                found.roles[role] = names.index(heading)


def _ask_about_ends(found: Description, body: Rows, candidates: list[int]) -> None:
    """The ends of events were taken in order from the `candidates`. Are two others more alike?"""
    first, second = sorted(found.roles[role] for role in ENDS)
    likeness = checks.likenesses(body, sorted({first, second, *candidates[:12]}))
    best = max(likeness, key=likeness.__getitem__, default=(first, second))
    if likeness.get(best, 0) > 2 * likeness.get((first, second), 0):
        raise InputError(
            f"It has {found.width} columns, and it is unclear which two are the ends of an "
            f"event. Name them, as in --source-column {best[0] + 1} --target-column {best[1] + 1}."
        )


def _ask_about_weights(found: Description, body: Rows) -> None:
    """Other numbers in a log are mostly classes or ids, so none is taken for a weight unasked."""
    spare = [at for at in roles.named_columns(found) if any(row[at] for row in body)]
    for at in spare:
        heading, cells = found.heading(at), {row[at] for row in body}
        is_other = headings.words(heading) & _NO_WEIGHTS or is_time(heading)
        stands_as_weight = spare == [at] and at > found.roles["target"] and not is_other
        may_weigh = stands_as_weight or "weight" in headings.words(heading)
        if may_weigh and not any(map(is_word, cells)) and cells - {"1", "1.0"}:
            raise InputError(
                f"Its column {quote(heading)} may hold weights. To add them up, give "
                f"--weight-column {quote(heading)}; to count the events, --weight-column none."
            )


def _set_time_parts(found: Description, row: list[str], format: str | None) -> None:
    """A date's time of day may have a column of its own, and so may what follows that."""
    at, free = found.roles["time"], roles.free_columns(found)
    near = [k for k in (at + 1, at - 1) if k in free]
    near = [k for k in near if not headings.is_duration(found.heading(k))]
    near += [k for k in free if fits("date|time|timeofday|clock", found.heading(k))]
    date = clock = None
    if CLOCK.fullmatch(row[at]):
        date, clock = next((k for k in near if _DATE.fullmatch(row[k])), None), at
    elif _DATE.fullmatch(row[at]) and (not format or re.search("%[HIXT]", format)):
        date, clock = at, next((k for k in near if CLOCK.fullmatch(row[k])), None)
    if date is None or clock is None:
        return
    found.roles |= {"time": date, "time of day": clock}
    for role, pattern in _AFTER_CLOCK.items():
        if clock + 1 in free and re.fullmatch(pattern, row[clock + 1]):
            clock += 1
            found.roles[role] = clock
