"""A table of edges or of events: where its data begin, and what each of its columns holds."""

import re
from typing import NamedTuple

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats import text
from jointembed.formats.delimited import checks, header, headings
from jointembed.formats.delimited.dialect import SPACE
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.headings import fits, is_time
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.parts import NotAGraphError, WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.sources import TIMESERIES_HINT
from jointembed.formats.text import is_number, is_word, shape

ENDS = "source", "target"
TIME_PARTS = "time of day", "AM or PM", "zone"  # the roles of columns that follow a date

_STATED = "graph", *ENDS, "weight", "time"  # the roles that have an option
# muxViz's extended list. A row whose two layers differ couples them, and belongs to neither.
_EXTENDED = {"source": 0, "graph": 1, "target": 2, "target's graph": 3, "weight": 4}
_ANY_TIME = re.compile(r"[-+.]?\d|.*\d\D+\d|[A-Za-z]+[ ./-]\d\d(\d\d)?$")
_CLOCK = re.compile(r"\d\d?:\d\d\S*( ?[AaPp][Mm])?")
_DATE = re.compile(r"(19|20)\d{6}|\w+([-/.])\w+\2\d+|[\w ,]*[A-Za-z]{3}[\w ,]*\d{4}")
_AFTER_CLOCK = {"AM or PM": r"[AaPp][Mm]", "zone": r"[-+]\d\d:?\d\d|UTC|GMT"}


class Headings(NamedTuple):
    """The columns of a log's first file that has a header. Later files follow it."""

    header: list[str]
    roles: dict[str, int]


def are_stated(options: ImportOptions) -> bool:
    return any(getattr(options, f"{role}_column") for role in _STATED)


def are_evident(table: Table, options: ImportOptions) -> bool:
    """Whether a header, or the pattern of an extended list, shows that these are edges."""
    top = table.rows[0]
    if _is_extended(table.rows) or (len(top) < 6 and any(fits("layer", cell) for cell in top[:2])):
        return True
    return _find_header(table, table.rows, options).is_known or bool(_commented(table, options))


def describe(table: Table, options: ImportOptions, earlier: Headings | None = None) -> Description:
    """That of a log if the options name a column of times. An empty file gets no roles."""
    found = Description("events" if options.time_column else "edges", bipartite=options.two_sided)
    if not any(table.rows):
        return found
    checks.refuse_list_of_vertices(table, options)
    is_known = _set_header(found, table, options)
    n_headings = len(found.header)
    if found.header:  # JODIE's last heading stands for all the further cells
        found.header = found.header + [""] * (found.width - n_headings)

    found.roles = _stated_roles(found, options)
    if earlier:
        _set_as_before(found, earlier, options)
    if options.time_column:
        _set_event_roles(found, table, options)
    else:
        _set_edge_roles(found, table, is_known, options)
    if found.header and n_headings - 1 in found.roles.values():  # then further cells are a mistake
        found.header, found.width = found.header[:n_headings], n_headings
    found.bipartite = _is_bipartite(found, table.comments, options)
    if not options.allow_mixed and "weight" in found.roles:
        found.unread += [at for at in _spare(found) if fits(headings.MEASURE, found.heading(at))]
    if _spare(found):
        found.notes.append(f"Columns not read: {listing(map(found.heading, _spare(found)))}")
    return found


# The header


def _set_header(found: Description, table: Table, options: ImportOptions) -> bool:
    """Set the header, the start and the width, and tell whether the header's words are known."""
    rows = list(table.rows)
    if counted := _counts_the_rows(table):
        rows[0] = []
    at, start, is_known = _find_header(table, rows, options)
    names = rows[at] if at is not None else []
    if not is_known and (commented := _commented(table, options)):
        at, start, is_known, names = None, 0, True, commented

    width = header.usual_width(rows[start:])
    lacks_corner = len(names) == width - 1 > 1 and _has_row_names(table, start, is_known, options)
    if not (is_known or lacks_corner or len(names) == width):
        at, names = None, []
    if options.header == "yes" and not (names or counted):
        at, start, names = start, start + 1, rows[start]
    body = [row for row in rows[start:] if row]
    if is_known and body and header.is_second_row_of_header(body[0], body[1:]):
        raise header.two_rows(names, body[0])
    if titles := [row for row in table.rows[: start if at is None else at] if row]:
        found.note_title(" ".join(titles[0]))

    found.start = table.lines[start - 1].number + 1 if start else 1
    found.header, found.width = _aligned(names, body, lacks_corner, table), max(len(names), width)
    if options.time_column and not names:  # its last column may be mostly empty
        cells = [table.dialect.split(line.text) for line in table.lines[start:]]
        found.width = header.usual_width(cells)
    found.row_names = _count_row_names(found, table, start, is_known, options)
    return is_known


def _find_header(table: Table, rows: Rows, options: ImportOptions) -> header.Header:
    fewest_cells = min(header.usual_width(rows), 3)  # a title has fewer
    if options.header == "no":
        starts = (
            at
            for at, row in enumerate(rows)
            if len(row) >= fewest_cells or (len(row) > 1 and is_number(row[0]))
        )
        return header.Header(None, next(starts, 0))
    if not options.time_column:
        return header.find(rows, lambda at: _names_the_ends(rows[at], rows[at + 1 :], options))

    stated = options.time_column
    column = slice(int(stated) - 1, int(stated)) if stated.isdecimal() else slice(None)

    def is_event(row: list[str]) -> bool:
        lacks_time = stated.isdecimal() and text.is_missing("".join(row[column]))
        return len(row) >= fewest_cells and (lacks_time or any(map(_ANY_TIME.match, row[column])))

    def is_header(at: int) -> bool:
        if not stated.isdecimal():
            return len(rows[at]) > 2 and _column(rows[at], "time", options) is not None
        below = next(filter(None, rows[at + 1 :]), ["0"])
        is_last = any(map(_ANY_TIME.match, below))
        return len(rows[at]) >= fewest_cells and is_last and not any(map(is_event, rows[: at + 1]))

    found = header.find(rows, is_header, is_event)
    top = rows[found.start] if found.at is None else []
    if len(rows) > 1 and top[:1] == ["0"] and text.are_counting(top) and not options.header:
        raise InputError(
            f"Its first row ({listing(top)}) may be a header or an event. Add --header yes to "
            "pass over it, or --header no."
        )
    return found


def _names_the_ends(row: list[str], below: Rows, options: ImportOptions) -> bool:
    source, target = (_column(row, role, options) for role in ENDS)
    if source is None or target is None or is_number(row[0]):
        return False
    is_plain = fits("source|from|src", row[source]) or bool(options.source_column)
    numbers = [cell for cell in row if is_number(cell)]  # pandas heads a Series 0
    if numbers not in ([], ["0"]) and not (is_plain and is_word(row[source])):
        return False
    # Vertices, too, may be called node1 and node2, or u and v, in a list or above a matrix.
    if list(map(shape, row)).count(shape(row[source])) > (2 if row[source][1:] else 5):
        return False
    last = (below or [row])[-1]
    heads_weights = len(row) > 2 and is_word(row[-1]) and any(map(is_number, last[-1:]))
    if is_plain or heads_weights:
        return True
    return all(shape(cell) != shape(row[source]) for later in below for cell in later)


def _commented(table: Table, options: ImportOptions) -> list[str]:
    """The header, if it is written as a comment, as by NumPy and SNAP."""
    names = table.commented_header() if options.header != "no" else []
    names_the_time = options.time_column in names and not any(map(is_number, names))
    return names if names_the_time or _names_the_ends(names, table.rows[:2], options) else []


def _counts_the_rows(table: Table) -> bool:
    """Whether the first line is like `vertices edges`, and unlike an edge in its length."""
    top = table.rows[0]
    if not top or len(top) == header.usual_width(table.rows) or not "".join(top).isdecimal():
        return False
    return len(top) == 1 or str(sum(1 for _ in table.numbered_rows()) - 1) in top


def _has_row_names(table: Table, start: int, is_known: bool, options: ImportOptions) -> bool:
    """R's write.table begins each row with its name, mostly quoted, and gives those no heading."""
    if options.row_names:
        return options.row_names == "yes"
    body = [row for row in table.rows[start:] if row]
    firsts = [row[0] for row in body]
    recur = any(is_word(row[1]) and row[1] in firsts for row in body if len(row) > 1)
    if len(set(firsts)) < len(firsts) or recur or not body:
        return False
    if is_known or table.lines[start].text.startswith('"'):
        return True
    if firsts[0] == "1" and text.are_counting(firsts) and len(body) > 3:
        raise InputError(
            f"Its first line ({listing(table.rows[start - 1])}) may be a title, or a header that "
            "leaves out a column of row numbers. Add --row-names no or --row-names yes."
        )
    return False


def _aligned(names: list[str], body: Rows, lacks_corner: bool, table: Table) -> list[str]:
    """With a blank heading for a time of day that a space set apart, or for R's row names."""
    if table.dialect.separator == SPACE and names and body and len(names) == len(body[0]) - 1:
        for at, cell in enumerate(body[0]):
            if at and _CLOCK.fullmatch(cell):
                return [*names[:at], "", *names[at:]]
    return ["", *names] if lacks_corner else names


def _count_row_names(
    found: Description, table: Table, start: int, is_known: bool, options: ImportOptions
) -> int:
    """How many columns only number the rows. Each saving by R or pandas may have added one."""
    if options.row_names:
        return int(options.row_names == "yes")
    body = [row for row in table.rows[start:] if len(row) == found.width]
    firsts = [row[0] for row in body]
    if not found.header:  # R quotes its row names, though they are numbers
        line = table.lines[start].text
        before_number = re.match(r'"\d+"[\s,;]+[-\d]', line) and len(set(firsts)) == len(firsts)
        before_word = re.match(r'"1"[\s,;]+"\D', line) and text.are_counting(firsts)
        return int(found.width > 2 and bool(before_number or before_word))
    names = found.header
    if names[0] == "X" and ("Y" in names or not (is_known or text.are_counting(firsts))):
        return 0
    return next((at for at, name in enumerate(names) if not headings.UNNAMED.fullmatch(name)), 0)


# The roles that options and headings give


def _column(names: list[str], role: str, options: ImportOptions) -> int | None:
    stated = getattr(options, f"{role}_column")
    found = headings.columns_called(names, stated) if stated else headings.columns_for(names, role)
    if len(found) > 1 and role in ("graph", "weight"):
        raise InputError(
            f"Each of the columns {listing(names[at] for at in found)} could be the {role}. "
            f"Choose one with --{role}-column."
        )
    return found[0] if len(found) == 1 else None


def _stated_roles(found: Description, options: ImportOptions) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role in _STATED:
        stated = getattr(options, f"{role}_column")
        if not stated or (role == "weight" and stated.casefold() == "none"):
            continue
        if stated.isdecimal() and 1 <= int(stated) <= found.width and stated not in found.header:
            at = int(stated) - 1
        elif (named := _column(found.header, role, options)) is not None:
            at = named
        else:
            remedy = f"It has no header: give a number from 1 to {found.width}."
            remedy = suggestion(stated, found.header) if found.header else remedy
            raise InputError(f"It has no column '{stated}'. {remedy}")
        if at in roles.values():
            raise InputError(f"Its column {stated} is given two roles. Name each column once.")
        roles[role] = at
    return roles


def _set_as_before(found: Description, earlier: Headings, options: ImportOptions) -> None:
    """Columns keep their roles in any order. A file without a header has the earlier one."""
    is_alike = found.width == len(earlier.header) and found.roles["time"] == earlier.roles["time"]
    names = found.header or (earlier.header if is_alike else [])
    kept = {role: earlier.header[at] for role, at in earlier.roles.items() if role in _STATED}
    if all(names.count(heading) == 1 for heading in kept.values()):
        for role, heading in kept.items():
            if (getattr(options, f"{role}_column") or "1").isdecimal():
                found.roles[role] = names.index(heading)


def _set_by_heading(found: Description, roles: list[str], options: ImportOptions) -> None:
    for role in roles:
        if role not in found.roles and not getattr(options, f"{role}_column"):
            at = _column(found.header, role, options)
            if at is not None and at not in found.roles.values():
                found.roles[role] = at


def _set_ends_in_order(found: Description, candidates: list[int]) -> None:
    lacking = _lacking_ends(found)
    if len(candidates) < len(lacking):
        raise WrongShapeError(
            f"It has too few columns for {found.layout}: {found.width}. If they are not told "
            "apart, add --separator."
        )
    columns = candidates[: len(lacking)]
    if len(columns) == 2 and headings.are_reversed(*map(found.heading, columns)):
        columns.reverse()
    found.roles |= dict(zip(lacking, columns, strict=True))
    found.by_position = set(lacking)


def _lacking_ends(found: Description) -> list[str]:
    return [role for role in ENDS if role not in found.roles]


def _free(found: Description) -> list[int]:
    return [at for at in range(found.row_names, found.width) if at not in found.roles.values()]


def _named(found: Description) -> list[int]:
    """The free columns that have a heading, if there are headings."""
    return [at for at in _free(found) if not found.header or found.header[at]]


def _spare(found: Description) -> list[int]:
    return [at for at in _named(found) if not fits(headings.ROW_ID, found.heading(at))]


def _is_bipartite(found: Description, comments: list[str], options: ImportOptions) -> bool | None:
    if options.bipartite:
        return options.bipartite == "yes"
    if comments and re.match(r"bip\s", comments[0]):  # KONECT's first line
        return True
    n_items = sum(fits(headings.ITEM, name) for name in found.header[found.row_names :][:2])
    is_said = re.search(r"(?i)bipartite|two.mode", " ".join(comments))
    return None if is_said or (found.by_position and n_items == 1) else False


# Edges


def _set_edge_roles(
    found: Description, table: Table, is_known: bool, options: ImportOptions
) -> None:
    names = found.header[found.row_names :]
    file_is_layered = "multiplex" in table.name and found.width == 4 and not are_stated(options)
    if file_is_layered or (len(names) > 2 and fits("layer|graph", names[0])):
        options = options.model_copy(update={"format": options.format or "multiplex"})
    is_unstated = not options.source_column and (not options.format or found.width < 3)
    if not is_known and is_unstated and headings.starts_with_ids(found.header):
        raise NotAGraphError(
            f"Its columns ({listing(found.header)}) are not a graph's.{checks.advice(table)}"
        )

    may_be_extended = found.roles.items() <= _EXTENDED.items() and options.format != "edgelist"
    may_be_extended &= "graph" in found.roles or not found.roles
    if options.format == "extended-multiplex" or (may_be_extended and _is_extended(table.rows)):
        found.roles, found.width = dict(_EXTENDED), 5
        found.header = found.header if len(found.header) == 5 else []
    else:
        _set_ends_and_graph(found, table, is_known, options)
        _set_weight(found, table, options)
    if (options.weight_column or "").casefold() == "none":
        found.roles.pop("weight", None)
    # So KONECT's and SNAP's files begin.
    if options.directed and re.match(r"sym\s|Undirected graph", "".join(table.comments[:1])):
        found.warnings.append(
            "A file's first comment calls it undirected, but its edges are kept as one-way. For "
            "both directions, leave out --directed"
        )


def _is_extended(rows: Rows) -> bool:
    has_header = "layer" in "".join(rows[0][1:2]).casefold()
    body = rows[1:] if has_header else rows
    return len(body) > 6 and all(len(r) == 5 and (r[1] == r[3] or r[0] == r[2]) for r in body)


def _tells_graphs_apart(heading: str) -> bool:
    return is_time(heading) or fits(headings.RELATION, heading)


def _set_ends_and_graph(
    found: Description, table: Table, is_known: bool, options: ImportOptions
) -> None:
    roles, is_multiplex = found.roles, options.format == "multiplex"
    if is_known:
        _set_by_heading(found, [*ENDS, "weight"], options)
    elif len(found.header) > 2:
        _set_by_heading(found, ["weight"], options)
    if is_multiplex or (is_known and options.format != "edgelist"):
        _set_by_heading(found, ["graph"], options)

    free, n_lacking = _free(found), len(_lacking_ends(found))
    # Under an unknown header, t may be a target.
    named = [at for at in free if is_known or len(found.heading(at)) > 1]
    layers = [at for at in named if _tells_graphs_apart(found.heading(at))]
    candidates = [at for at in free if at not in layers or len(free) - len(layers) < n_lacking]
    if is_multiplex and "graph" not in roles:
        if not free or (not n_lacking and len(free) > 1 and free[0] > roles["source"]):
            raise InputError("None of its columns is known to hold graph ids. Add --graph-column.")
        roles["graph"] = free[0] if len(candidates) > n_lacking else (layers or free)[0]
        candidates = [at for at in candidates if at != roles["graph"]]

    n_further = len(candidates) - n_lacking + ("weight" in roles)
    if n_lacking and n_further > 1 and not options.weight_column:
        many = " If it holds many graphs (graph, source, target, weight), add --format multiplex."
        raise InputError(
            f"It has {found.width} columns, and a table of edges has source, target and perhaps "
            f"weight.{many if found.width == 4 and not is_multiplex else ''} {TIMESERIES_HINT}"
            + checks.advice(table)
        )
    _set_ends_in_order(found, candidates)


def _set_weight(found: Description, table: Table, options: ImportOptions) -> None:
    """Find the weights among the spare columns, and ask about any that may tell graphs apart."""
    roles, spare = found.roles, _spare(found)
    body = table.rows_of([line for line in table.lines if line.number >= found.start and spare])
    layers = [at for at in spare if _tells_graphs_apart(found.heading(at))]
    follows_ends = spare == [max(roles[end] for end in ENDS) + 1]
    follows_ends &= bool(found.by_position or not found.header)
    numeric = [at for at in spare if any(is_number(row[at]) for row in body if at < len(row))]
    candidates = spare if follows_ends and not layers else numeric
    if "weight" in roles or options.weight_column:
        candidates = []

    leading = [at for at in spare if at < roles["source"] and "graph" not in roles]
    asked_below = leading == layers and (options.weight_column or candidates == leading)
    if leading and not (options.format or options.source_column or asked_below):
        raise InputError(
            f"Its column {found.heading(leading[0])} may tell many graphs apart. If so, add "
            "--format multiplex; if it is one graph, --format edgelist."
        )
    if len(candidates) > 1:
        raise InputError(
            f"Each of the columns {listing(map(found.heading, candidates))} could be the "
            "weight. Choose one with --weight-column, or give --weight-column none."
        )
    if candidates:
        [at] = candidates
        is_between = roles["source"] < at < roles["target"]  # as a relation is
        may_be_code = is_between and all(row[at].isdecimal() for row in body if at < len(row))
        if at in layers or may_be_code or not (follows_ends or found.header):
            raise checks.time_or_weight(found.heading(at))
        roles["weight"] = at
        found.by_position.add("weight")
    if not ("graph" in roles or options.format or options.weight_column):
        found.unread += layers


# Events


def _set_event_roles(found: Description, table: Table, options: ImportOptions) -> None:
    body = [row + [""] * (found.width - len(row)) for row in table.spread(found.start)]
    if body:
        _set_time_parts(found, body[0], options.time_format)
    _set_by_heading(found, [*ENDS, "weight"], options)
    n_lacking = len(_lacking_ends(found))
    candidates = _spare(found) if len(_spare(found)) >= n_lacking else _free(found)
    _set_ends_in_order(found, candidates)
    if len(candidates) > n_lacking > 0 and not options.two_sided:
        checks.of_ends(found, body, candidates)

    if "weight" in found.roles or options.weight_column:
        return
    # Other numbers in a log are mostly classes or ids, so none is taken for a weight unasked.
    spare = [at for at in _named(found) if any(row[at] for row in body)]
    for at in spare:
        words, cells = headings.words(found.heading(at)), {row[at] for row in body}
        stands_as_weight = spare == [at] and at > found.roles["target"]
        is_other = words & {"id", "idx", "index", "key", "label", "class", "type"} or is_time(
            found.heading(at)
        )
        may_weigh = "weight" in words or (stands_as_weight and not is_other)
        if may_weigh and not any(map(is_word, cells)) and cells - {"1", "1.0"}:
            name = checks.quoted(found.heading(at))
            raise InputError(
                f"Its column {name} may hold weights. To add them up, give --weight-column "
                f"{name}; to count the events, --weight-column none."
            )


def _set_time_parts(found: Description, row: list[str], format: str | None) -> None:
    """A date's time of day may have a column of its own, and so may what follows that."""
    at, free = found.roles["time"], _free(found)
    near = [k for k in (at + 1, at - 1) if k in free]
    near = [k for k in near if not re.search("(?i)dur|length|elapsed", found.heading(k))]
    near += [k for k in free if fits("date|time|timeofday|clock", found.heading(k))]
    date = clock = None
    if _CLOCK.fullmatch(row[at]):
        date, clock = next((k for k in near if _DATE.fullmatch(row[k])), None), at
    elif _DATE.fullmatch(row[at]) and (not format or re.search("%[HIXT]", format)):
        date, clock = at, next((k for k in near if _CLOCK.fullmatch(row[k])), None)
    if date is None or clock is None:
        return
    found.roles |= {"time": date, "time of day": clock}
    for role, pattern in _AFTER_CLOCK.items():
        if clock + 1 in free and re.fullmatch(pattern, row[clock + 1]):
            clock += 1
            found.roles[role] = clock
