"""Step one, for a table of edges: where it starts, and what each of its columns holds."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from itertools import combinations

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats.delimited.description import Description
from jointembed.formats.parts import NotAGraphError, WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.sources import TIMESERIES_HINT
from jointembed.formats.text import Lines, is_number, is_word

Rows = list[list[str]]

_END = r"(node|vertex|roi|region|gene|protein|id|v|var|x|user|person|actor|author|name|country)"
_WORDS = {
    "graph": r"(graph|layer|subject|sub|participant|network|scan|session)(id|name)?",
    "source": rf"{_END}?(source|src|from)({_END}|name)?|{_END}(1|a|i)|row|i|u",
    "target": rf"{_END}?(target|tgt|dst|dest|destination|to)({_END}|name)?|{_END}(2|b|j)"
    r"|col|column|j|v",
    "weight": r"(edge)?(weights?|w|value|strength|count)",
}
_ROLES = (*_WORDS, "time")
_ID = r"id|ursi|(participant|subject|sub|node|layer|roi|region|vertex)(id)?"
_TIME = (
    r"year|month|week|day|(date|unix)?(time)?(stamp|point|step)?|ts?|epoch|wave|visit|snapshot(id)?"
)
_RELATION = r"(edge|link)?(relation(ship)?|predicate|interaction)?(type)?"
_ITEM = r"(item|movie|product|book|song|artist|paper|article|event|group|pollinator|tag)(id)?"
# muxViz's extended list. A row whose two layers differ couples them, and belongs to neither.
_EXTENDED = {"source": 0, "graph": 1, "target": 2, "target's graph": 3, "weight": 4}
_MOST_TITLE_LINES = 20  # more allow longer titles, and more edges to pass for one
DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d\d")


def are_stated(options: ImportOptions) -> bool:
    return any(getattr(options, f"{role}_column") for role in _ROLES)


def are_evident(rows: Rows, options: ImportOptions) -> bool:
    """Whether a header, or the pattern of an extended list, shows that these are edges."""
    layered = len(rows[0]) < 6 and any(fits("layer", cell) for cell in rows[0][:2])
    return layered or known_header(rows, options) is not None or _is_extended(rows)


def starts_with_ids(header: list[str]) -> bool:
    """Whether the header is that of a table of subjects or regions."""
    weighted = 0 < len(header) <= 4 and fits(_WORDS["weight"], header[-1])
    of_ids = bool(header) and fits(_ID, header[0])
    return of_ids and not weighted and not fits("neighbo.*", "".join(header[1:2]))


def usual_width(rows: Rows) -> int:
    counts = Counter(len(row) for row in rows[len(rows) // 3 :] if row)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def overlap(rows: Rows, one: int, other: int) -> float:
    """The share of two columns' values that both have."""
    first, second = ({row[at] for row in rows} for at in (one, other))
    return len(first & second) / len(first | second)


def is_time(heading: str) -> bool:
    words = re.split(r"[\W_]+", heading.casefold())
    return fits(_TIME, heading) or not {"time", "timestamp", "date", "created"}.isdisjoint(words)


def role_of(heading: object) -> str | None:
    """What a column of a list of pairs holds, by its heading."""
    triples = {"source": "head", "target": "tail", "graph": "relation"}
    words = {role: f"{_WORDS[role]}|{triples.get(role, role)}" for role in _WORDS}
    words["label"] = "label|(is)?edge|y"
    return next((role for role, pattern in words.items() if fits(pattern, str(heading))), None)


def likenesses(body: Rows, columns: Iterable[int]) -> dict[tuple[int, int], float]:
    """How much each pair of columns looks like the two ends of edges."""
    counts = {at: len({row[at] for row in body}) for at in columns}
    # Two columns of groups are alike too, but have few values. A row counter never repeats.
    varied = [at for at, count in counts.items() if count > 1 and (at or count < len(body))]
    return {
        (a, b): overlap(body, a, b) * min(counts[a], counts[b]) ** 0.5 / (b - a)
        for a, b in combinations(varied, 2)
    }


def advice(found: Description, lines: Lines) -> str:
    """The options that take the two columns most alike for the ends of edges."""
    rows = [found.cells(line[:4000]) for line in lines.texts[:: len(lines.texts) // 1000 + 1]]
    width = usual_width(rows)
    body = [row for row in (rows[1:] if len(rows) > 2 else rows) if len(row) == width]
    likeness = likenesses(body, range(min(width, 12)))
    ends = max(likeness, key=likeness.__getitem__, default=(0, 1))
    other = next(at for at in range(3) if at not in ends) + 1
    times = [name for name in found.header or rows[0] if is_time(name)]
    times = times or [str(at + 1) for at, cell in enumerate(rows[-1]) if DATE.match(cell)]
    return (
        f" If it lists edges, name its columns, as in --source-column {ends[0] + 1} "
        f"--target-column {ends[1] + 1} --weight-column none, or that of the weights; "
        f"--graph-column {other} makes a graph for each value of that one."
        + (as_log(times[0]) if times else "")
    )


def describe(
    found: Description, head: Lines, rows: Rows, comments: list[str], options: ImportOptions
) -> None:
    known = known_header(rows, options)
    found.skip = _first_edge(rows, len(head.texts), options) if known is None else known + 1
    body, above = (
        [row for row in part if row] for part in (rows[found.skip :], rows[: found.skip])
    )
    width = usual_width(body)
    header = above[-1] if above and (known is not None or len(above[-1]) == width) else []
    if width > 2 and not header and _has_row_names(head.texts[found.skip], above, body, options):
        header = above[-1] if above and len(above[-1]) == width - 1 else []
        found.row_names = 1
    if header and width == len(header) + 1:
        header = ["", *header]  # R writes no heading for its row names
    found.header, found.width = header, len(header) or width
    found.row_names |= bool(header and re.fullmatch(r"(Unnamed: 0)?", header[0]))
    found.row_names = int(options.row_names == "yes" if options.row_names else found.row_names)
    titles = above[:-1] if header else above
    if titles:
        found.notes.append(f"Passed over as a title: '{' '.join(titles[0])[:60]}'")
    if width - found.row_names > 2 and fits("layer|graph", "".join(header[found.row_names :][:1])):
        options = options.model_copy(update={"format": options.format or "multiplex"})
    unstated = not options.source_column and (not options.format or width < 3)
    if known is None and starts_with_ids(header) and unstated:
        raise NotAGraphError(
            f"Its columns ({listing(header)}) are not a graph's.{advice(found, head)}"
        )
    found.roles = stated_roles(found, options)
    stated_layers = "graph" in found.roles or not found.roles
    extended = found.roles.items() <= _EXTENDED.items() and stated_layers and _is_extended(rows)
    if options.format == "extended-multiplex" or (extended and options.format != "edgelist"):
        found.roles, found.width = dict(_EXTENDED), 5
    else:
        _weight(found, _ends(found, head, known is not None, options), body, options)
    if (options.weight_column or "").casefold() == "none":
        found.roles.pop("weight", None)
    found.bipartite = is_bipartite(found, comments, options)
    # So KONECT's and SNAP's files begin.
    if options.directed and comments and re.match(r"sym\s|Undirected graph", comments[0]):
        found.warnings.append(
            "A file's first comment calls it undirected, but its edges are kept as one-way. For "
            "both directions, leave out --directed"
        )


def known_header(rows: Rows, options: ImportOptions) -> int | None:
    """The row whose headings name the source and the target."""
    for at, row in enumerate(rows[: 0 if options.header == "no" else _MOST_TITLE_LINES]):
        if row and is_number(row[0]):
            break  # the edges have begun
        source, target = (column_of(row, role, options) for role in ("source", "target"))
        if source is None or target is None:
            continue
        plain = fits("source|from|src", row[source]) or options.source_column
        numbers = [cell for cell in row if is_number(cell)]  # pandas heads a Series 0
        if numbers not in ([], ["0"]) and not (plain and is_word(row[source])):
            continue
        # Vertices, too, may be called node1 and node2, or u and v, in a list or above a matrix.
        if list(map(shape, row)).count(shape(row[source])) > (2 if row[source][1:] else 5):
            continue
        below = {shape(cell) for later in rows[at + 1 :] for cell in later}
        weighted = len(row) > 2 and is_word(row[-1]) and any(map(is_number, rows[-1][-1:]))
        if plain or weighted or shape(row[source]) not in below:
            return at
    return None


def shape(cell: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"^[^\W\d]$", "x", cell))


def fits(pattern: str, heading: str) -> bool:
    word = re.sub(r"[\W_]", "", heading.casefold())
    return bool(word and re.fullmatch(pattern, word))


def column_of(header: list[str], role: str, options: ImportOptions) -> int | None:
    stated = getattr(options, f"{role}_column")
    pattern = re.sub(r"[\W_]", "", stated.casefold()) if stated else _WORDS[role]
    found = [at for at, cell in enumerate(header) if cell == stated]
    found = found or [at for at, cell in enumerate(header) if fits(pattern, cell)]
    if len(found) > 1 and role in ("graph", "weight"):
        raise InputError(
            f"Each of the columns {listing(header[at] for at in found)} could be the {role}. "
            f"Choose one with --{role}-column."
        )
    return found[0] if len(found) == 1 else None


def _is_extended(rows: Rows) -> bool:
    has_header = bool(rows) and "layer" in "".join(rows[0][1:2]).casefold()
    body = rows[1:] if has_header else rows
    return len(body) > 6 and all(len(r) == 5 and (r[1] == r[3] or r[0] == r[2]) for r in body)


def _first_edge(rows: Rows, count: int, options: ImportOptions) -> int:
    """The first row that is like those after it; the rows above are titles, counts or a header."""
    width = usual_width(rows)
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    numeric = [at for at in range(width) if not any(is_word(row[at]) for row in body)]
    for at, row in enumerate(rows[:_MOST_TITLE_LINES]):
        counts = len(row) != width and all(map(str.isdecimal, row)) and not at
        if not row or (counts and (len(row) == 1 or str(count - 1) in row)):
            continue
        if options.header and len(row) == width:
            after_counts = at > 0 and "".join(rows[0]).isdecimal()  # those were the header
            return at + 1 if options.header == "yes" and not after_counts else at
        counting = [cell for cell in row if cell] == [str(k) for k in range(width - (not row[0]))]
        if counting and (not row[0] or 0 not in numeric):
            return at + 1  # the header that pandas gives to columns without names
        recurs = any(row[0] in later[:2] for later in rows[at + 1 :] if len(later) == width)
        alike = len(row) == width and not any(is_word(row[column]) for column in numeric)
        if alike or recurs or is_number(row[0]):
            return at
    return 0


def _has_row_names(line: str, above: Rows, body: Rows, options: ImportOptions) -> bool:
    """R's write.table begins each row with its quoted name, and gives those no heading."""
    firsts = [row[0] for row in body]
    counted = firsts == [str(k + 1) for k in range(len(body))]
    short = bool(above) and len(above[-1]) == len(body[0]) - 1 and all(map(is_word, above[-1]))
    if options.row_names:
        return options.row_names == "yes"
    if line.startswith('"') and len(set(firsts)) == len(firsts):
        numbered = re.match(r'"\d+"[\s,;]+[-\d]', line)
        return short or bool(numbered) or (counted and not re.match(r'"1"[\s,;]+"\d', line))
    if short and counted and len(body) > 3:
        raise InputError(
            f"Its first line ({listing(above[-1])}) may be a title, or a header that leaves out "
            "a column of row numbers. Add --row-names no or --row-names yes."
        )
    return False


def stated_roles(found: Description, options: ImportOptions) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role in _ROLES:
        stated = getattr(options, f"{role}_column")
        if not stated or (role == "weight" and stated.casefold() == "none"):
            continue
        at = column_of(found.header or [], role, options)
        if at is None and stated.isdecimal() and 1 <= int(stated) <= found.width:
            at = int(stated) - 1
        if at is None:
            remedy = f"It has no header: give a number from 1 to {found.width}."
            remedy = suggestion(stated, found.header) if found.header else remedy
            raise InputError(f"It has no column '{stated}'. {remedy}")
        if at in roles.values():
            raise InputError(f"Its column {stated} is given two roles. Name each column once.")
        roles[role] = at
    return roles


def _ends(found: Description, head: Lines, known: bool, options: ImportOptions) -> list[int]:
    """Give the source, target and graph their columns, by heading or in order. The rest remain."""
    header, roles, multiplex = found.header or [], found.roles, options.format == "multiplex"
    by_heading = {"source": known, "target": known, "weight": not options.weight_column}
    by_heading["graph"] = multiplex or (known and options.format != "edgelist")
    for role in (role for role, asked in by_heading.items() if asked and role not in roles):
        at = column_of(header, role, options)
        if at is not None and at not in roles.values() and (known or len(header) > 2):
            roles[role] = at
    free = [at for at in range(found.row_names, found.width) if at not in roles.values()]
    times = [at for at in free if header and is_time(header[at]) and (known or header[at][1:])]
    lacking = [role for role in ("source", "target") if role not in roles]
    others = [at for at in free if at not in times or len(free) - len(times) < len(lacking)]
    if multiplex and "graph" not in roles:
        if not free or (not lacking and len(free) > 1 and free[0] > roles["source"]):
            raise InputError("None of its columns is known to hold graph ids. Add --graph-column.")
        roles["graph"] = free[0] if len(others) > len(lacking) else (times or free)[0]
        others = [at for at in others if at != roles["graph"]]
    room = len(others) - len(lacking) + ("weight" in roles)
    if len(others) < len(lacking):
        raise WrongShapeError(f"It has too few columns for edges: {found.width}.")
    if lacking and room > 1 and not options.weight_column:
        other_kinds = ""
        if found.width == 4 and not multiplex:
            other_kinds = (
                " If it holds many graphs (graph, source, target, weight), add --format multiplex."
            )
        other_kinds += f" {TIMESERIES_HINT}"
        raise InputError(
            f"It has {found.width} columns, and a table of edges has source, target and perhaps "
            f"weight.{other_kinds}{advice(found, head)}"
        )
    roles |= dict(zip(lacking, others, strict=False))
    found.by_position = set(lacking)
    return [at for at in free if at not in roles.values()]


def _weight(found: Description, spare: list[int], body: Rows, options: ImportOptions) -> None:
    """Find the weights among the `spare` columns, and ask about any that may tell graphs apart."""
    roles, names = found.roles, found.header or [str(at + 1) for at in range(found.width)]
    spare = [at for at in spare if names[at] and not fits("id|index|edgeid|key", names[at])]
    cells = {at: {row[at] for row in body if at < len(row)} for at in spare}
    times = [at for at in spare if is_time(names[at]) or fits(_RELATION, names[at])]
    follows = spare == [roles["target"] + 1] and (found.by_position or not found.header)
    numeric = (
        spare if follows and not times else [k for k in spare if any(map(is_number, cells[k]))]
    )
    leading = [at for at in spare if at < roles["source"] and "graph" not in roles]
    wanted = "weight" not in roles and not options.weight_column
    asked_below = leading == times and (options.weight_column or (wanted and numeric == leading))
    if leading and not (options.format or options.source_column or asked_below):
        raise InputError(
            f"Its column {names[leading[0]]} may tell many graphs apart. If so, add "
            "--format multiplex; if it is one graph, --format edgelist."
        )
    if wanted and len(numeric) > 1:
        raise InputError(
            f"Each of the columns {listing(names[at] for at in numeric)} could be the "
            "weight. Choose one with --weight-column, or give --weight-column none."
        )
    if wanted and numeric:
        if numeric[0] in times or not (follows or found.header):
            raise time_or_weight(names[numeric[0]])
        roles["weight"] = numeric[0]
        found.by_position.add("weight")
    if unread := [at for at in spare if at not in roles.values()]:
        found.notes.append(f"Columns not read: {listing(names[at] for at in unread)}")
    if "graph" in roles or options.format or options.weight_column:
        return
    for at in unread:
        if at in times and len(cells[at]) > 1:
            warning = (
                f"The column {names[at]} is not read, so all its edges are in one graph. For a "
                f"graph at each of its values, add --graph-column {names[at]}"
            )
            if is_time(names[at]):
                warning += f".{as_log(names[at])}".removesuffix(".")
            found.warnings.append(warning)


def time_or_weight(name: str) -> InputError:
    return InputError(
        f"Its column {name} may be a time or a layer, and no weight. Add --graph-column {name} "
        f"for a graph at each, --weight-column {name}, or --weight-column none.{as_log(name)}"
    )


def as_log(name: str) -> str:
    return (
        f" If these are events, --time-column {shlex.quote(name)} --every 1d makes a graph for "
        "each day."
    )


def is_bipartite(found: Description, comments: list[str], options: ImportOptions) -> bool | None:
    if options.bipartite:
        return options.bipartite == "yes"
    if comments and re.match(r"bip\s", comments[0]):  # KONECT's first line
        return True
    items = [fits(_ITEM, name) for name in (found.header or [])[found.row_names :][:2]]
    said = re.search(r"(?i)bipartite|two.mode", " ".join(comments))
    return None if said or (found.by_position and sum(items) == 1) else False
