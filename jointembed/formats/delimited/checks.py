"""Questions about what was only assumed of a table of edges or events.

Each stops the import, and names the options that settle it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import combinations, islice
from operator import eq
from shlex import quote

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import dates, text
from jointembed.formats.delimited import header, headings
from jointembed.formats.delimited.dialect import Dialect
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.table import ROWS_CHECKED, Description, Table
from jointembed.formats.parts import Edges, WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import is_number, is_word, shape

_MOST_VERTICES_ABOVE = 20_000  # more read further into every list whose sources never repeat
# The ranges of years and of dates as YYYYMM and YYYYMMDD, and those of Unix time from 1980 to 2100
# in seconds and finer units.
_CALENDAR_TIMES = [(1900 * 100**k, 2100 * 100**k) for k in range(3)]
_UNIX_TIMES = [(3 * 10**k, 40 * 10**k) for k in (8, 11, 14, 17)]
_TIMES = _CALENDAR_TIMES + _UNIX_TIMES
_TWO_SETS = "No source is also a target. If they are two sets of vertices, add --bipartite yes"


def refuse_list_of_vertices(table: Table, options: ImportOptions) -> None:
    if options.skip_lines is not None or options.format == "edgelist":
        return
    n_lines = _lines_of_vertices(table.numbered_rows())
    if not n_lines and "".join(table.rows[0]).isdecimal():  # it may count the vertices
        n_lines = _lines_of_vertices(islice(table.numbered_rows(), 1, None))
    if n_lines:
        raise InputError(
            f"Its first {n_lines:,} lines seem to list the vertices, and the rest the edges. Add "
            f"--skip-lines {n_lines}, and give the vertices in a file of their own with "
            "--vertices. If all its lines are edges, add --format edgelist."
        )


def _lines_of_vertices(rows: Iterator[tuple[int, list[str]]]) -> int:
    """Such a list has each vertex once, perhaps with a label, and the edges use only those."""
    above: dict[str, list[str]] = {}  # by their first cells
    last_line = 0
    for line, row in islice(rows, _MOST_VERTICES_ABOVE):
        if row[0] in above:
            break
        above[row[0]], last_line = row, line
    else:
        return 0
    if len(above) < 3 or not above.keys() >= {*row[:2]}:
        return 0
    below = [each for _, each in islice(rows, 100)]
    if not below or any(not above.keys() >= {*each[:2]} for each in below):
        return 0
    heads_edges = [
        all(headings.columns_for(each, end) for end in headings.ENDS) for each in above.values()
    ]
    if any(heads_edges):
        return last_line - 1 if heads_edges[-1] else 0
    is_set_apart = line > last_line + 1 and text.are_counting(list(above))
    labels = {each[1] for each in above.values() if len(each) == len(row) > 1}
    # Edges from every vertex to a single hub look like a list too.
    has_labels = len(labels) != 1 and labels.isdisjoint(above)
    return last_line if len(row) > 1 and (is_set_apart or has_labels) else 0


def column_after_ends(found: Description, options: ImportOptions) -> list[int]:
    """That which `of_columns` compares with the ends, if they were only assumed."""
    first = found.roles["source"]
    is_assumed = "source" in found.by_position and "graph" not in found.roles and not options.format
    return (
        [first + 2] if is_assumed and found.roles["target"] == first + 1 < found.width - 1 else []
    )


def of_columns(
    found: Description, table: Table, columns: dict[int, np.ndarray], options: ImportOptions
) -> None:
    """Do the first edges bear out the roles that only the order of the columns gave?"""
    if "weight" in found.by_position:
        weights, name = columns[found.roles["weight"]][:ROWS_CHECKED], found.roles["weight"] + 1
        if all(map(is_word, weights)):
            raise InputError(f"Its column {name} holds words, and so no weights.{advice(table)}")
        if _are_times(_as_numbers(weights), _UNIX_TIMES if found.header else _TIMES):
            raise time_or_weight(str(name))
    for last in column_after_ends(found, options):
        three = [columns[at][:ROWS_CHECKED] for at in range(last - 2, last + 1)]
        if len(three[0]) > 3:
            _of_three_columns(three, last - 1, options.two_sided)


def _of_three_columns(columns: list[np.ndarray], first: int, has_sides: bool) -> None:
    """Source, target and weight may also be source, relation and target, or begin with a layer."""
    a, b, c = (list(map(str, column.tolist())) for column in columns)
    usual, shifted, outer = _overlap(a, b), _overlap(b, c), _overlap(a, c)
    n_pairs, n_triples = len(set(zip(a, b, strict=True))), len(set(zip(a, b, c, strict=True)))
    pairs_repeat = n_pairs < n_triples > 0.8 * len(a)
    is_verb = not usual and outer > 0.3 and is_word(b[0]) and not has_sides
    if is_verb or (pairs_repeat and outer > max(0.3, 2 * usual, shifted)):
        raise _relation_or_target(first + 1)

    values, ends = _as_numbers(columns[0]), _as_numbers(columns[1])
    steps = np.diff(values)
    counts_rows = (steps == 1).all() and values[0] < 2 and len(a) > max(7, 1.3 * ends.max())
    rises = (steps >= 0).all() and len(set(a)) > 2 and (counts_rows or not usual)
    loops_only_first = any(map(eq, a, b)) and not any(map(eq, b, c))
    is_layer = pairs_repeat and (shifted > usual or (shifted > 0.3 and loops_only_first))
    if is_layer or (rises and shifted > 0.4) or (_are_times(values) and not _are_times(ends)):
        raise InputError(
            f"Its column {first} may be a layer, a time or a row number, since the next two "
            "look like the ends of edges. For a graph at each of its values, add --format "
            f"multiplex; for one graph, --source-column {first + 1} --target-column {first + 2} "
            "--weight-column none. If it does hold the sources, add --format edgelist."
        )


def of_edges(found: Description, part: Edges, written: Dialect, options: ImportOptions) -> None:
    """Do all the edges look like a graph's?"""
    names, known = list(part.names or ()), set(part.names or ())
    for name in names if not options.comments else ():
        if " # " in name and text.plain_name(name.partition(" # ")[0]) in known:
            raise InputError(
                f"In '{name[:50]}', # may begin a comment or be part of the name. "
                "Add --comments yes or --comments no."
            )
    if not (found.header or options.header) and _may_have_header(found, part, written):
        raise InputError(
            f"Its first row ({names[part.rows[0]]}, {names[part.cols[0]]}) may be a header, counts "
            "or an edge. Add --header yes to pass over it, or --header no."
        )
    sources, targets = (np.flatnonzero(np.bincount(ends)) for ends in (part.rows, part.cols))
    are_apart = len(sources) + len(targets) == len(names) and min(len(sources), len(targets)) > 1
    may_have_sides = are_apart and len(part.rows) >= 2 * len(names)
    if may_have_sides and not (options.bipartite or found.bipartite):
        found.notes.append(_TWO_SETS)
    if options.format or options.source_column or options.weight_column:
        return

    labels = [sides.label_of(name) for name in names] if found.bipartite else names
    measures = [label for label in labels if "." in label and is_number(label)]
    if measures and not any(map(text.ROUNDED.fullmatch, measures)):  # those are refused later
        raise WrongShapeError(
            f"{listing(measures, 3)} do not look like vertices. Add --format matrix if the table "
            "is a matrix, and --format edgelist if it lists edges."
        )
    if found.bipartite or len(part.rows) < 2:
        return
    source_names, target_names = ([names[at] for at in ends] for ends in (sources, targets))
    if all(map(is_number, target_names)) and not any(map(is_number, source_names)):
        raise WrongShapeError(
            "Its first column holds words and its second numbers, which are hardly the same "
            "vertices. Add --format multiplex if the words name graphs, or --format edgelist."
        )
    if found.by_position >= {"target", "weight"} and part.ids is None:
        _of_targets(source_names, target_names, part.weights, found.roles["target"] + 1)


def _of_targets(sources: list[str], targets: list[str], weights: np.ndarray, column: int) -> None:
    """Between two numbered ends, a relation is a word or has fewer values, and weights are ends."""
    ends, others = np.array([*text.distinct_whole_numbers(sources)]), np.unique(weights)
    if not len(ends) or len(others) < 2 or (others != others.round()).any():
        return
    are_few = 2 * len(targets) <= len(sources) and len(weights) > 4 and len(others) > len(targets)
    # Even many relations end at another number than the vertices, which the third column reaches.
    middle = np.array([*text.distinct_whole_numbers(targets)] or ends)
    end_apart = _n_beyond(ends, middle) > 4 + 3 * _n_beyond(ends, others)
    is_unlike = are_few or (end_apart and 2 * len(others) > len(ends))
    span_alike = ends.max() < 2 * others.max() and others.max() < 2 * ends.max()
    is_end = span_alike or _overlap(ends.tolist(), others.tolist()) > 0.5
    if is_end and (is_unlike or not any(map(is_number, targets))):
        raise _relation_or_target(column)


def _n_beyond(one: np.ndarray, other: np.ndarray) -> int:
    """How many numbers of either are larger than all of the other's."""
    return int((one > other.max()).sum() + (other > one.max()).sum())


def of_sides(sources: np.ndarray, targets: np.ndarray, names: list[str]) -> None:
    """For edges that may be bipartite."""
    if len(shared := np.intersect1d(sources, targets)):
        raise InputError(
            f"It seems to join two sets of vertices, but both have {names[shared[0]]}. Add "
            "--bipartite yes if each side has its own numbers, and else --bipartite no."
        )


def _may_have_header(found: Description, part: Edges, written: Dialect) -> bool:
    """A first row that counts the edges, or whose names are unlike the rest and never recur."""
    if len(part.rows) < 3 or part.ids is not None:
        return False
    names = part.names or []
    ends, weight = [names[part.rows[0]], names[part.cols[0]]], part.weights[0]
    is_weighted, n_others = "weight" in found.roles, str(len(part.rows) - 1)
    degrees = np.bincount(np.concatenate([part.rows, part.cols]))
    source_is_alone = bool(degrees[part.rows[0]] == 1)
    is_alone = bool(source_is_alone and degrees[part.cols[0]] == 1 < degrees.max())

    if ends[0].isdecimal() and n_others == (f"{weight:.0f}" if is_weighted else ends[1]):
        used = np.union1d(part.rows[1:], part.cols[1:])
        largest = max(text.whole_number(names[at]) or 0 for at in used)
        return is_alone or int(ends[0]) in (len(used), largest, largest + 1)
    if ends[0] == n_others and ends[1].isdecimal():
        return is_alone or (source_is_alone and len(part.rows) > len(names))
    if ends == ["0", "1"] and (weight == 2 or not is_weighted):
        # So pandas heads unnamed columns. A real first vertex would have more edges than this.
        is_odd = written.separator == "," and source_is_alone and degrees.mean() > 4
        return bool(is_odd or (weight == 2 and (part.weights[1:] % 1).all()))
    # A column of weights may be headed 0, as by pandas, or by a year.
    if not is_alone or (is_weighted and weight != 0 and weight not in range(1900, 2100)):
        return False
    other_shapes = {shape(name) for name in names[:ROWS_CHECKED] if name not in ends}
    return not re.search(r"\d", "".join(ends)) or other_shapes.isdisjoint(map(shape, ends))


def advice(table: Table) -> str:
    """The options that take the two columns most alike for the ends of edges."""
    rows = table.spread(1)
    width = header.usual_width(rows)
    body = [row for row in (rows[1:] if len(rows) > 2 else rows) if len(row) == width]
    likeness = likenesses(body, range(min(width, 12)))
    ends = max(likeness, key=likeness.__getitem__, default=(0, 1))
    other = next(at for at in range(3) if at not in ends)
    words = (cell for row in table.rows[:3] if all(map(is_word, row[1:])) for cell in row)
    times = [name for name in words if headings.is_time(name)]
    times += [str(at + 1) for at, cell in enumerate(rows[-1]) if dates.formats([cell])]
    return (
        f" If it lists edges, name its columns, as in --source-column {ends[0] + 1} "
        f"--target-column {ends[1] + 1} --weight-column none, or that of the weights; "
        f"--graph-column {other + 1} makes a graph for each value of that one."
        + (_as_log(times[0]) if times else "")
    )


def time_or_weight(heading: str) -> InputError:
    name = quote(heading)
    return InputError(
        f"Its column {name} may be a time, a layer or a relation, and no weight. Add "
        f"--graph-column {name} for a graph at each, --weight-column {name}, or --weight-column "
        f"none.{_as_log(heading)}"
    )


def unread_column(found: Description, at: int, shown: str) -> InputError:
    """For a column that tells the rows apart, as is `shown`."""
    heading, name = found.heading(at), quote(found.heading(at))
    if headings.fits(headings.MEASURE, heading):
        return InputError(
            f"Its column {name} shows that the weights measure different things ({shown}). Save "
            "a table for each. If they belong together, add --allow-mixed."
        )
    merged = "--repeats sum, mean or max"
    if "graph" not in found.roles:
        merged = "--format edgelist" + ("" if found.unread[at] == "table" else f" or {merged}")
    return InputError(
        f"Its column {name} may tell many graphs apart ({shown}). For a graph at each value, add "
        f"--graph-column {name}; to merge them, {merged}."
        + (_as_log(heading) if headings.is_time(heading) else "")
    )


def are_labels(cells: list[str]) -> bool:
    """Whether their values recur, as those of a relation or a condition do, and ids do not."""
    return 2 * len(set(cells)) <= len(cells) + 1


def of_unread(found: Description, part: Edges, columns: dict[str, np.ndarray]) -> None:
    """Would rows be merged that another column tells apart? `columns` has its cells' hashes."""
    for at, scope in found.unread.items():
        if scope == "table":  # that was checked as the rows were read
            continue
        keys = np.zeros(len(part.rows), int) if part.owners is None else part.owners.astype(int)
        if scope == "edge":
            keys = (keys * part.n_vertices + part.rows) * part.n_vertices + part.cols
        if np.diff(np.sort(keys)).all():  # nothing repeats, which is quicker to tell
            continue
        order = keys.argsort(kind="stable")
        differ = (np.diff(keys[order]) == 0) & (np.diff(columns[str(at)][order]) != 0)
        if differ.any():
            one, other = columns["lines"][order[differ.argmax() :][:2]]
            evidence = f"lines {one} and {other} are of one {scope}, but differ in it"
            raise unread_column(found, at, evidence)


def _relation_or_target(column: int) -> InputError:
    return InputError(
        f"Its column {column} may be a relation between the others. For a graph of each, add "
        f"--graph-column {column}. If it holds the targets, add --format edgelist."
    )


def _as_log(heading: str) -> str:
    option = f"--time-column {quote(heading)} --every 1d"
    return f" If these are events, {option} makes a graph for each day."


def _overlap(one: Iterable[object], other: Iterable[object]) -> float:
    """The share of two columns' values that both have."""
    first, second = set(one), set(other)
    return len(first & second) / len(first | second)


def likenesses(body: Rows, columns: Iterable[int]) -> dict[tuple[int, int], float]:
    """How much each pair of columns looks like the two ends of edges."""
    values = {at: {row[at] for row in body} for at in columns}
    # Two columns of groups are alike too, but have few values. A row counter never repeats.
    varied = [at for at, each in values.items() if len(each) > 1 and (at or len(each) < len(body))]
    return {
        (a, b): _overlap(values[a], values[b])
        * min(len(values[a]), len(values[b])) ** 0.5
        / (b - a)
        for a, b in combinations(varied, 2)
    }


def _as_numbers(cells: np.ndarray) -> np.ndarray:
    return pd.to_numeric(cells, "coerce").astype(float)


def _are_times(values: np.ndarray, spans: list[tuple[int, int]] = _TIMES) -> bool:
    """Nearly all, as a few may be unknown. Counts this large would differ far more."""
    known = values[(values > 0) & np.isfinite(values)]
    if len(known) < max(3, len(values) / 2):
        return False
    low, high = known.min(), known.max()
    are_whole = low > 1e8 or not (known % 1).any()
    return are_whole and high < 2 * low and any(a <= low and high <= b for a, b in spans)
