"""Step one, for a log of events: where it starts, and which columns hold the time and the ends."""

import re

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.delimited import edge_columns
from jointembed.formats.delimited.description import Description
from jointembed.formats.delimited.edge_columns import Rows
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import Lines, is_number, is_word

TIME_PARTS = "time of day", "AM or PM", "zone"  # the roles of columns that follow a date
_ENDS = {
    "source": r"(sender|caller|origin)(id|name)?",
    "target": r"(recipient|receiver|callee)(id|name)?",
}
_SOURCE_WORDS = {"source", "src", "from", "sender", "caller", "origin", "orig", "start"}
_TARGET_WORDS = {"target", "dst", "to", "recipient", "receiver", "callee", "destination", "dest"}
_TARGET_WORDS |= {"end"}
_TIME = re.compile(r"[-+.]?\d|.*\d\D+\d|[A-Za-z]+[ ./-]\d\d(\d\d)?$")
_CLOCK = re.compile(r"\d\d?:\d\d\S*( ?[AaPp][Mm])?")
_DATE = re.compile(r"(19|20)\d{6}|\w+([-/.])\w+\2\d+|[\w ,]*[A-Za-z]{3}[\w ,]*\d{4}")
_AFTER_CLOCK = {"AM or PM": r"[AaPp][Mm]", "zone": r"[-+]\d\d:?\d\d|UTC|GMT"}
_MOST_TITLE_LINES = 20  # more allow longer titles, and more events to pass for one
_ROWS_CHECKED = 1000  # more rows are surer, and slower for many small files


def describe(
    found: Description, head: Lines, rows: Rows, comments: list[str], options: ImportOptions
) -> None:
    found.skip, found.header = _start(rows, options)
    spread = head.texts[found.skip :: len(head.texts) // _ROWS_CHECKED + 1]
    body = [row for row in (found.cells(line[:4000]) for line in spread) if row]
    # A last column may be mostly empty, or be only a separator that ends each line.
    split = edge_columns.usual_width([text.split(line[:4000], found.separator) for line in spread])
    found.width = len(found.header) or min(split, max(map(len, body), default=0))
    if found.header and edge_columns.usual_width(body) == found.width + 1:
        _widen(found, body)
    body = [row + [""] * (found.width - len(row)) for row in body]
    above_header = rows[: found.skip - 1] if found.header else rows[: found.skip]
    titles = [row for row in above_header if row]
    if titles:
        found.notes.append(f"Passed over as a title: '{' '.join(titles[0])[:60]}'")
    found.roles = edge_columns.stated_roles(found, options)
    if body:
        _clock(found, body[0], options.time_format)
    _by_heading(found, options)
    _ends(found, body)
    _unread(found, body, options)
    found.bipartite = edge_columns.is_bipartite(found, comments, options)


def _start(rows: Rows, options: ImportOptions) -> tuple[int, list[str]]:
    """The row of the first event, and the header. A heading is a word where others have a time."""
    stated, top = str(options.time_column), rows[:_MOST_TITLE_LINES]
    width = edge_columns.usual_width(rows)
    if not stated.isdecimal():
        for at, row in enumerate(top if options.header != "no" else ()):
            if len(row) > 2 and edge_columns.column_of(row, "time", options) is not None:
                return at + 1, row
    # A title, or a line of counts, has fewer cells than an event.
    at = next((at for at, row in enumerate(top) if len(row) >= min(width, 3)), 0)
    if options.header:
        return (at + 1, rows[at]) if options.header == "yes" else (at, [])
    if not stated.isdecimal():  # it is misspelt, and the header has the choices
        return (at + 1, rows[at]) if all(map(is_word, filter(None, rows[at]))) else (at, [])
    if len(rows) > 1 and rows[at] == [str(k) for k in range(width)]:
        raise InputError(
            f"Its first row ({listing(rows[at])}) may be a header or an event. Add --header yes "
            "to pass over it, or --header no."
        )
    header: list[str] = []
    for row in top[at:]:
        cell = "".join(row[int(stated) - 1 : int(stated)])
        wordy = all(map(is_word, filter(None, row)))
        if header and (len(header) >= width or not wordy):
            break
        if _TIME.match(cell) or not (is_word(cell) or (not cell and wordy and len(row) < width)):
            break
        at, header = at + 1, row
    return at, header


def _widen(found: Description, body: Rows) -> None:
    """One heading is lacking: that of R's row names, or of a time of day that a space set apart."""
    header = list(found.header or ())
    clocks = [at for at, cell in enumerate(body[0]) if at and _CLOCK.fullmatch(cell)]
    if clocks and found.separator == " ":
        header.insert(clocks[0], "")
    elif len({row[0] for row in body}) == len(body):
        header.insert(0, "")
    found.header, found.width = header, len(header)


def _clock(found: Description, row: list[str], format: str | None) -> None:
    """A date's time of day may have a column of its own, and so may what follows that."""
    roles, header = found.roles, found.header or [""] * found.width
    at, free = roles["time"], [k for k in range(found.width) if k not in roles.values()]
    near = [k for k in (at + 1, at - 1) if k in free]
    near = [k for k in near if not re.search("(?i)dur|length|elapsed", header[k])]
    near += [k for k in free if edge_columns.fits("date|time|timeofday|clock", header[k])]
    clock: int | None
    if _CLOCK.fullmatch(row[at]):
        date, clock = next((k for k in near if _DATE.fullmatch(row[k])), None), at
    elif _DATE.fullmatch(row[at]) and (not format or re.search("%[HIXT]", format)):
        date, clock = at, next((k for k in near if _CLOCK.fullmatch(row[k])), None)
    else:
        return
    if date is None or clock is None:
        return
    roles |= {"time": date, "time of day": clock}
    for role, pattern in _AFTER_CLOCK.items():
        if clock + 1 in free and re.fullmatch(pattern, row[clock + 1]):
            roles[role] = clock = clock + 1


def _by_heading(found: Description, options: ImportOptions) -> None:
    header, roles = found.header or [], found.roles
    for role in ("source", "target", "weight"):
        if role not in roles and not getattr(options, f"{role}_column"):
            at = edge_columns.column_of(header, role, options)
            if at is None and role in _ENDS:
                named = (k for k, name in enumerate(header) if edge_columns.fits(_ENDS[role], name))
                at = next(named, None)
            if at is not None and at not in roles.values():
                roles[role] = at


def _ends(found: Description, body: Rows) -> None:
    """Those that nothing names are the first columns left, unless others are more alike."""
    roles, header = found.roles, found.header
    lacking = [role for role in _ENDS if role not in roles]
    free = [at for at in range(found.width) if at not in roles.values()]
    if header:
        counters = r"id|index|key|unnamed0|(event|message|edge|row)id"
        named = [at for at in free if header[at] and not edge_columns.fits(counters, header[at])]
        free = named if len(named) >= len(lacking) else free
    if len(free) < len(lacking):
        raise InputError(
            f"It has too few columns for events, which have a source, a target and a time: "
            f"{found.width}. If they are not told apart, add --separator."
        )
    roles |= dict(zip(lacking, free, strict=False))
    found.by_position = set(lacking)
    if header and len(lacking) == 2:
        first, second = (_words(header[roles[role]]) for role in lacking)
        if (first - second) & _TARGET_WORDS and (second - first) & _SOURCE_WORDS:
            roles["source"], roles["target"] = roles["target"], roles["source"]
    if len(free) > len(lacking) > 0 and body:
        own = roles["source"], roles["target"]
        likeness = edge_columns.likenesses(body, sorted({*own, *free[:12]}))
        best = max(likeness, key=likeness.__getitem__, default=own)
        if likeness.get(best, 0) > 2 * likeness.get((min(own), max(own)), 0):
            raise InputError(
                f"It has {found.width} columns, and it is unclear which two are the ends of an "
                f"event. Name them, as in --source-column {best[0] + 1} "
                f"--target-column {best[1] + 1}."
            )


def _words(heading: str) -> set[str]:
    """Those of src_ip, From Account or nameOrig."""
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", heading)}


def _unread(found: Description, body: Rows, options: ImportOptions) -> None:
    """Other numbers in a log are mostly classes or ids, so none is taken for a weight unasked."""
    names = found.header or [str(at + 1) for at in range(found.width)]
    spare = [at for at in range(found.width) if at not in found.roles.values() and names[at]]
    if spare:
        found.notes.append(f"Columns not read: {listing(names[at] for at in spare)}")
    if len(spare) == 1 and "weight" not in found.roles and not options.weight_column:
        cells = {row[spare[0]] for row in body}
        if all(map(is_number, cells)) and cells - {"1"} and spare[0] > found.roles["target"]:
            found.warnings.append(
                f"The column {names[spare[0]]} is not read, and each event counts as 1. To sum it, "
                f"add --weight-column {names[spare[0]]}; else --weight-column none"
            )
