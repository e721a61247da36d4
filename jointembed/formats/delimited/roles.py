"""What each column of a table of edges holds. A log is described alike, by `events.columns`."""

import re
from collections.abc import Callable

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats.delimited import checks, edge_header, headings
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.headings import ENDS, fits, is_time
from jointembed.formats.delimited.table import ROWS_CHECKED, Description, Table
from jointembed.formats.parts import NotAGraphError, WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.sources import TIMESERIES_HINT
from jointembed.formats.text import is_number

TIME_PARTS = "time of day", "AM or PM", "zone"  # the roles of columns that follow a date

STATED = "graph", *ENDS, "weight", "time"  # the roles that have an option
# muxViz's extended list. A row whose two layers differ couples them, and belongs to neither.
_EXTENDED = {"source": 0, "graph": 1, "target": 2, "target's graph": 3, "weight": 4}


def are_stated(options: ImportOptions) -> bool:
    return any(getattr(options, f"{role}_column") for role in STATED)


def are_evident(table: Table, options: ImportOptions) -> bool:
    """Whether a header, or the pattern of an extended list, shows that these are edges."""
    top = table.rows[0]
    if _is_extended(table.rows) or (len(top) < 6 and any(fits("layer", cell) for cell in top[:2])):
        return True
    return edge_header.names_the_ends(table, options)


def describe(
    table: Table, options: ImportOptions, set_roles: Callable[[Description], None] | None = None
) -> Description:
    """A log has its own way to `set_roles` that no option states. An empty file gets none."""
    found = Description("events" if options.time_column else "edges", bipartite=options.two_sided)
    if not any(table.rows):
        return found
    checks.refuse_list_of_vertices(table, options)
    is_known = edge_header.describe(found, table, options)
    n_headings = len(found.header)
    if found.header:  # JODIE's last heading stands for all the further cells
        found.header = found.header + [""] * (found.width - n_headings)

    found.roles = _stated_roles(found, options)
    if set_roles:
        set_roles(found)
    else:
        _set_edge_roles(found, table, is_known, options)
    if found.header and n_headings - 1 in found.roles.values():  # then further cells are a mistake
        found.header, found.width = found.header[:n_headings], n_headings
    found.bipartite = _is_bipartite(found, table.comments, options)
    if not options.allow_mixed and "weight" in found.roles:
        measures = [at for at in spare_columns(found) if fits(headings.MEASURE, found.heading(at))]
        found.unread |= dict.fromkeys(measures, "table")
    if spare_columns(found):
        found.notes.append(f"Columns not read: {listing(map(found.heading, spare_columns(found)))}")
    return found


# The roles that options and headings give


def _stated_roles(found: Description, options: ImportOptions) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role in STATED:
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


def set_by_heading(found: Description, roles: list[str], options: ImportOptions) -> None:
    for role in roles:
        if role not in found.roles and not getattr(options, f"{role}_column"):
            at = headings.column_of(found.header, role, options)
            if at is not None and at not in found.roles.values():
                found.roles[role] = at


def set_ends_in_order(found: Description, candidates: list[int]) -> None:
    lacking = lacking_ends(found)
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


def lacking_ends(found: Description) -> list[str]:
    return [role for role in ENDS if role not in found.roles]


def free_columns(found: Description) -> list[int]:
    return [at for at in range(found.row_names, found.width) if at not in found.roles.values()]


def named_columns(found: Description) -> list[int]:
    """The free columns that have a heading, if there are headings."""
    return [at for at in free_columns(found) if not found.header or found.header[at]]


def spare_columns(found: Description) -> list[int]:
    return [at for at in named_columns(found) if not fits(headings.ROW_ID, found.heading(at))]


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
        _set_unread(found, table, options)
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


def _set_ends_and_graph(
    found: Description, table: Table, is_known: bool, options: ImportOptions
) -> None:
    roles, is_multiplex = found.roles, options.format == "multiplex"
    if is_known:
        set_by_heading(found, [*ENDS, "weight"], options)
    elif len(found.header) > 2:
        set_by_heading(found, ["weight"], options)
    if is_multiplex or (is_known and options.format != "edgelist"):
        set_by_heading(found, ["graph"], options)

    free, n_lacking = free_columns(found), len(lacking_ends(found))
    # Under an unknown header, t may be a target.
    named = [at for at in free if is_known or len(found.heading(at)) > 1]
    layers = [at for at in named if headings.tells_graphs_apart(found.heading(at))]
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
    set_ends_in_order(found, candidates)


def _set_weight(found: Description, table: Table, options: ImportOptions) -> None:
    """Find the weights among the spare columns, and ask about any that may tell graphs apart."""
    roles, spare = found.roles, spare_columns(found)
    body = table.rows_of([line for line in table.lines if line.number >= found.start and spare])
    layers = [at for at in spare if headings.tells_graphs_apart(found.heading(at))]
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


def _set_unread(found: Description, table: Table, options: ImportOptions) -> None:
    """Graphs would be merged if a time varied in one, or a label between the repeats of an edge."""
    spare, weight = spare_columns(found), options.weight_column
    is_declined = len(spare) == 1 and (weight or "").casefold() == "none"  # as a question offers
    if options.format == "edgelist" or options.repeats or is_declined:
        return
    if found.header and "weight" in found.by_position:
        spare.append(found.roles["weight"])
    lines = table.head(ROWS_CHECKED) if spare else []
    body = table.rows_of([line for line in lines if line.number >= found.start])
    has_graphs = "graph" in found.roles
    for at in spare:
        heading, cells = found.heading(at), ["".join(row[at : at + 1]) for row in body]
        if is_time(heading) or (fits(headings.LAYER, heading) and not (has_graphs or weight)):
            found.unread[at] = "graph" if has_graphs else "table"
        elif checks.are_labels(cells) and not headings.columns_for([heading], "weight"):
            found.unread[at] = "edge"
