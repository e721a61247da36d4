"""Where a table of edges starts, and what each of its columns holds."""

import re
from collections import Counter
from dataclasses import dataclass, field

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats import text
from jointembed.formats.parts import NotAGraphError
from jointembed.formats.settings import ImportOptions

_END = r"(node|vertex|roi|region|gene|protein|id)"
_WORDS = {
    "graph": r"(graph|layer|subject|sub|participant|network|scan|session)(id|name)?",
    "source": rf"{_END}?(source|src|from)({_END}|name)?|{_END}(1|a|i)|row|i|u",
    "target": rf"{_END}?(target|tgt|dst|dest|destination|to)({_END}|name)?|{_END}(2|b|j)"
    r"|col|column|j|v",
    "weight": r"(edge)?(weights?|w|value|strength|count)",
}
_ID_WORD = re.compile(r"id|ursi|(participant|subject|sub|node|layer|roi|region|vertex)(id)?")
_TIME_WORD = re.compile(r"year|month|week|day|date|time(stamp|point|step)?|t|wave|visit|snapshot")
_MOST_TITLE_LINES = 20


@dataclass
class Layout:
    skip: int  # lines before the first edge
    width: int
    header: list[str] | None
    columns: dict[str, int] = field(default_factory=dict)  # graph, source, target and weight
    notes: list[str] = field(default_factory=list)


def names_its_ends(rows: list[list[str]], options: ImportOptions) -> bool:
    """Whether a header says that this is a table of edges."""
    return _known_header(rows, options) is not None


def starts_with_ids(rows: list[list[str]]) -> bool:
    """Whether the header is that of a table of subjects or regions."""
    if not (rows and rows[0] and _ID_WORD.fullmatch(_word(rows[0][0]))):
        return False
    weighted = len(rows[0]) <= 4 and re.fullmatch(_WORDS["weight"], _word(rows[0][-1]))
    return not weighted and not re.match("neighbo", _word("".join(rows[0][1:2])))


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(len(row) for row in rows[len(rows) // 3 :] if row)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_layout(rows: list[list[str]], options: ImportOptions) -> Layout:
    """The layout of a table that starts with these rows."""
    at = _known_header(rows, options)
    skip = _first_edge(rows, options) if at is None else at + 1
    width = usual_width(rows[skip:])
    above = [row for row in rows[:skip] if row]
    header = above.pop() if above and (at is not None or len(above[-1]) == width) else None
    if header and width == len(header) + 1:
        header = ["", *header]  # R writes no heading for its row names
    layout = Layout(skip, len(header) if header else width, header)
    layout.notes += [f"Passed over as a title: '{' '.join(row)[:60]}'" for row in above[:1]]
    if at is None and header and starts_with_ids([header]) and (not options.format or width < 3):
        raise NotAGraphError(
            f"Its columns ({listing(header)}) are not those of a graph. "
            "If it lists edges, name the --source-column and the --target-column."
        )
    if at is None:
        _by_position(layout, options)
    else:
        _by_name(layout, rows[skip:], options)
    if (options.weight_column or "").casefold() == "none":
        layout.columns.pop("weight", None)
    return layout


def _word(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _column(header: list[str], role: str, options: ImportOptions) -> int | None:
    stated = getattr(options, f"{role}_column")
    pattern = re.escape(_word(stated)) if stated else _WORDS[role]
    found = [at for at, cell in enumerate(header) if re.fullmatch(pattern, _word(cell))]
    if len(found) > 1 and role in ("graph", "weight"):
        raise InputError(
            f"Each of the columns {listing(header[at] for at in found)} could be the {role}. "
            f"Choose one with --{role}-column."
        )
    return found[0] if len(found) == 1 else None


def _known_header(rows: list[list[str]], options: ImportOptions) -> int | None:
    if options.header == "no":
        return None
    for at, row in enumerate(rows[:_MOST_TITLE_LINES]):
        if row and text.is_number(row[0]):
            break  # the edges have begun
        source, target = (_column(row, role, options) for role in ("source", "target"))
        if source is None or target is None or any(map(text.is_number, row)):
            continue
        # Vertices, too, may be called node1 and node2, or u and v.
        below = {_shape(cell) for later in rows[at + 1 :] for cell in later}
        plain = _word(row[source]) in ("source", "from", "src") or options.source_column
        weighted = len(row) > 2 and any(text.is_number(cell) for cell in rows[-1][-1:])
        if plain or weighted or _shape(row[source]) not in below:
            return at
    return None


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"^[^\W\d]$", "x", cell))


def _first_edge(rows: list[list[str]], options: ImportOptions) -> int:
    """The first row that is like those after it; the rows above are titles or a header."""
    width = usual_width(rows)
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    numeric = [at for at in range(width) if not any(text.is_word(row[at]) for row in body)]
    for at, row in enumerate(rows[:_MOST_TITLE_LINES]):
        if not row:
            continue
        if options.header and len(row) == width:
            return at + (options.header == "yes")
        counting = [cell for cell in row if cell] == [str(k) for k in range(width - (not row[0]))]
        if counting and (not row[0] or 0 not in numeric):
            return at + 1  # the header that pandas gives to columns without names
        recurs = any(row[0] in later[:2] for later in rows[at + 1 :] if len(later) == width)
        fits = len(row) == width and not any(text.is_word(row[column]) for column in numeric)
        if fits or recurs or text.is_number(row[0]):
            return at
    return 0


def _by_position(layout: Layout, options: ImportOptions) -> None:
    roles = ["source", "target", "weight"]
    if options.format == "multiplex":
        roles.insert(0, "graph")
    start = int(bool(layout.header) and not (layout.header or [""])[0])  # past a row index
    layout.columns = dict(zip(roles, range(start, layout.width), strict=False))
    stated = _stated_columns(layout, options)
    layout.columns |= stated
    width = layout.width - start
    fits = len(roles) - 1 <= width <= len(roles) or (width > len(roles) and options.weight_column)
    if not fits or len(set(layout.columns.values())) < len(layout.columns):
        remedy = "Name the --source-column, --target-column and --weight-column"
        if width == 4 and options.format != "multiplex":
            remedy = "If it holds many graphs (graph, source, target, weight), add --format "
            remedy += "multiplex. Otherwise name the --weight-column"
        raise InputError(
            f"It has {width} column{'s' * (width != 1)}, but a table of edges has "
            f"{', '.join(roles[:-1])} and perhaps weight. {remedy}, by heading or number."
        )
    if layout.header:
        read_as = (f"{layout.header[at]} as {role}" for role, at in layout.columns.items())
        layout.notes.append(f"Columns read: {', '.join(read_as)}")


def _stated_columns(layout: Layout, options: ImportOptions) -> dict[str, int]:
    columns = {}
    for role in _WORDS:
        stated = getattr(options, f"{role}_column")
        if not stated or (role == "weight" and stated.casefold() == "none"):
            continue
        at = _column(layout.header or [], role, options)
        if at is None and stated.isdecimal() and 1 <= int(stated) <= layout.width:
            at = int(stated) - 1
        if at is None:
            remedy = f"It has no header: give a number from 1 to {layout.width}."
            raise InputError(
                f"It has no column '{stated}'. "
                + (suggestion(stated, layout.header) if layout.header else remedy)
            )
        columns[role] = at
    return columns


def _by_name(layout: Layout, body: list[list[str]], options: ImportOptions) -> None:
    header = layout.header or []
    roles = [role for role in _WORDS if role != "graph" or options.format != "edgelist"]
    found = {role: _column(header, role, options) for role in roles}
    columns = {role: at for role, at in found.items() if at is not None}
    columns |= _stated_columns(layout, options)
    spare = [at for at, name in enumerate(header) if name and at not in columns.values()]
    if options.format == "multiplex" and "graph" not in columns:
        if not spare or (len(spare) > 1 and spare[0] > columns["source"]):
            raise InputError(
                f"None of its columns ({listing(header)}) is known to hold the graph ids. "
                "Name it with --graph-column."
            )
        columns["graph"] = spare.pop(0)
        layout.notes.append(f"Graph ids read from the column {header[columns['graph']]}")
    spare = [at for at in spare if _word(header[at]) not in ("", "id", "index", "edgeid")]
    leading = [at for at in spare if at < columns["source"] and "graph" not in columns]
    if leading and not options.format:
        raise InputError(
            f"Its column {header[leading[0]]} may tell many graphs apart. If so, add "
            "--format multiplex; if it is one graph, --format edgelist."
        )
    numeric = [at for at in spare if any(at < len(row) and text.is_number(row[at]) for row in body)]
    if "weight" not in columns and numeric and not options.weight_column:
        if len(numeric) > 1:
            raise InputError(
                f"Each of the columns {listing(header[at] for at in numeric)} could be the "
                "weight. Choose one with --weight-column, or give --weight-column none."
            )
        if _TIME_WORD.fullmatch(_word(name := header[numeric[0]])):
            raise InputError(
                f"Its column {name} may be a time and not a weight. Add --graph-column {name} for "
                f"a graph at each time, --weight-column {name}, or --weight-column none."
            )
        columns["weight"] = numeric[0]
        layout.notes.append(f"Weights read from the column {header[numeric[0]]}")
    if unread := [header[at] for at in spare if at not in columns.values()]:
        layout.notes.append(f"Columns not read: {listing(unread)}")
    layout.columns = columns
