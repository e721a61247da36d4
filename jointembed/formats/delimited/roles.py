"""A table of edges or of events: what each of its columns holds."""

import re
from shlex import quote
from typing import NamedTuple

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats.delimited import checks, edge_header, headings
from jointembed.formats.delimited.edge_header import CLOCK
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.headings import ENDS, fits, is_time
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.parts import NotAGraphError, WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.sources import TIMESERIES_HINT
from jointembed.formats.text import is_number, is_word

TIME_PARTS = "time of day", "AM or PM", "zone"  # the roles of columns that follow a date

_STATED = "graph", *ENDS, "weight", "time"  # the roles that have an option
# muxViz's extended list. A row whose two layers differ couples them, and belongs to neither.
_EXTENDED = {"source": 0, "graph": 1, "target": 2, "target's graph": 3, "weight": 4}
_NO_WEIGHTS = {"id", "idx", "index", "key", "label", "class", "type"}  # words in a heading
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
    return edge_header.names_the_ends(table, options)


def describe(table: Table, options: ImportOptions, earlier: Headings | None = None) -> Description:
    """That of a log if the options name a column of times. An empty file gets no roles."""
    found = Description("events" if options.time_column else "edges", bipartite=options.two_sided)
    if not any(table.rows):
        return found
    checks.refuse_list_of_vertices(table, options)
    is_known = edge_header.describe(found, table, options)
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


# The roles that options and headings give


def _stated_roles(found: Description, options: ImportOptions) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role in _STATED:
        stated = getattr(options, f"{role}_column")
        if not stated or (role == "weight" and stated.casefold() == "none"):
            continue
        if stated.isdecimal() and 1 <= int(stated) <= found.width and stated not in found.header:
            at = int(stated) - 1
        elif (named := headings.column_of(found.header, role, options)) is not None:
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
            at = headings.column_of(found.header, role, options)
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

    if "weight" not in found.roles and not options.weight_column:
        _ask_about_weights(found, body)


def _ask_about_weights(found: Description, body: Rows) -> None:
    """Other numbers in a log are mostly classes or ids, so none is taken for a weight unasked."""
    spare = [at for at in _named(found) if any(row[at] for row in body)]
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
    at, free = found.roles["time"], _free(found)
    near = [k for k in (at + 1, at - 1) if k in free]
    near = [k for k in near if not re.search("(?i)dur|length|elapsed", found.heading(k))]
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
