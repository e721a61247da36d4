"""Step three: do the edges bear out what was only assumed of the columns?"""

import re

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.delimited import edge_columns
from jointembed.formats.delimited.description import Description
from jointembed.formats.delimited.edge_columns import overlap, shape
from jointembed.formats.parts import Edges, WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import Lines

_ROWS_CHECKED = 1000  # more rows are surer, and slower for many small files
# The ranges of years and of dates as YYYYMM and YYYYMMDD, and those of Unix time from 1980 to 2100
# in seconds and finer units.
_CALENDAR_TIMES = [(1900 * 100**k, 2100 * 100**k) for k in range(3)]
_UNIX_TIMES = [(3 * 10**k, 40 * 10**k) for k in (8, 11, 14, 17)]
_TIMES = _CALENDAR_TIMES + _UNIX_TIMES
_TWO_SETS = "No source is also a target. If they are two sets of vertices, add --bipartite yes"


def check_columns(
    found: Description, lines: Lines, cells: np.ndarray, options: ImportOptions
) -> None:
    """From the `cells` (line, column) of the first `lines`."""
    rows, roles = cells[:_ROWS_CHECKED].tolist(), found.roles
    if "weight" in found.by_position:
        column, name = cells[:_ROWS_CHECKED, roles["weight"]], str(roles["weight"] + 1)
        if all(map(text.is_word, column)) and text.END not in column:
            advice = edge_columns.advice(found, lines)
            raise InputError(f"Its column {name} holds words, and so no weights.{advice}")
        if _are_times(column, _UNIX_TIMES if found.header else _TIMES):
            raise edge_columns.time_or_weight(name)
    first, second, third = (roles["source"] + k for k in range(3))
    assumed = "source" in found.by_position and "graph" not in roles and not options.format
    if not assumed or third >= found.width or len(rows) < 4:
        return
    usual, shifted = overlap(rows, first, second), overlap(rows, second, third)
    pairs, triples = (len({tuple(row[first:end]) for row in rows}) for end in (third, third + 1))
    repeats = pairs < triples > 0.8 * len(rows)
    values, ends = (pd.to_numeric(cells[:_ROWS_CHECKED, at], "coerce") for at in (first, second))
    counter = (
        (np.diff(values) == 1).all() and values[0] < 2 and len(rows) > max(7, 1.3 * ends.max())
    )
    rising = (np.diff(values) >= 0).all() and len(set(values)) > 2 and (counter or not usual)
    loops = [any(row[at] == row[at + 1] for row in rows) for at in (first, second)]
    layered = repeats and (shifted > usual or (shifted > 0.3 and loops == [True, False]))
    if repeats and overlap(rows, first, third) > max(0.3, 2 * usual, shifted):
        raise InputError(
            f"Its column {second + 1} may be a relation between the others. For a graph of each, "
            f"add --graph-column {second + 1}. If it holds the targets, add --format edgelist."
        )
    if layered or (rising and shifted > 0.4) or (_are_times(values) and not _are_times(ends)):
        raise InputError(
            f"Its column {first + 1} may be a layer, a time or a row number, since the next two "
            "look like the ends of edges. For a graph at each of its values, add --format "
            f"multiplex; for one graph, --source-column {second + 1} --target-column {third + 1} "
            "--weight-column none. If it does hold the sources, add --format edgelist."
        )


def check_edges(found: Description, part: Edges, options: ImportOptions) -> None:
    names, known = list(part.names or ()), set(part.names or ())
    for name in names:
        if " # " not in name or options.comments:
            continue
        if text.plain_name(name.partition(" # ")[0]) in known:
            raise InputError(
                f"In '{name[:50]}', # may begin a comment or be part of the name. "
                "Add --comments yes or --comments no."
            )
    if found.bipartite is None:
        check_sides(part.rows, part.cols, names)
    if not (found.header or options.header) and _may_have_header(found, part, names):
        raise InputError(
            f"Its first row ({names[part.rows[0]]}, {names[part.cols[0]]}) may be a header, counts "
            "or an edge. Add --header yes to pass over it, or --header no."
        )
    n_sources, n_targets = (np.count_nonzero(np.bincount(ends)) for ends in (part.rows, part.cols))
    are_apart = n_sources + n_targets == len(names) and min(n_sources, n_targets) > 1
    if (
        are_apart
        and not (options.bipartite or found.bipartite)
        and len(part.rows) >= 2 * len(names)
    ):
        found.notes.append(_TWO_SETS)
    if options.format or options.source_column or options.weight_column:
        return
    if found.bipartite:
        _check_labels([sides.label_of(name) for name in names])
        return
    numeric = np.array([name[-1].isdigit() and text.is_number(name) for name in names], bool)
    if len(part.rows) > 1 and numeric[part.cols].all() and not numeric[part.rows].any():
        raise WrongShapeError(
            "Its first column holds words and its second numbers, which are hardly the same "
            "vertices. Add --format multiplex if the words name graphs, or --format edgelist."
        )
    if measures := [names[at] for at in np.flatnonzero(numeric) if "." in names[at]]:
        raise WrongShapeError(
            f"{listing(measures, 3)} do not look like vertices, nor is the table a square matrix. "
            "If it lists edges, add --format edgelist."
        )


def check_margins(found: Description, matrix: np.ndarray, row_labels: list[str]) -> None:
    """A pivot table's totals fit into a bipartite graph's matrix as well as any vertex does."""
    for noun, labels, lines in (("row", row_labels, matrix), ("column", found.header, matrix.T)):
        for label, weights in zip(labels or (), lines, strict=False):
            is_called_total = re.fullmatch(r"(?i)\s*(all|sum|(grand )?totals?)\s*", label)
            if is_called_total and np.allclose(
                2 * np.nan_to_num(weights), np.nansum(lines, axis=0)
            ):
                raise InputError(
                    f"Its {noun} '{label}' adds up the others, and is no vertex. Remove it."
                )


def _check_labels(labels: list[str]) -> None:
    """A bipartite graph's matrix of a few columns looks like a list, but for its weights."""
    if measures := [label for label in labels if "." in label and text.is_number(label)]:
        raise InputError(
            f"{listing(measures, 3)} do not look like vertices. Add --format matrix if the table "
            "is a matrix, and else --format edgelist."
        )


def check_sides(rows: np.ndarray, cols: np.ndarray, names: list[str]) -> None:
    """For edges that may be bipartite."""
    if len(shared := np.intersect1d(rows, cols)):
        raise InputError(
            f"It seems to join two sets of vertices, but both have {names[shared[0]]}. Add "
            "--bipartite yes if each side has its own numbers, and else --bipartite no."
        )


def _are_times(cells: np.ndarray, spans: list[tuple[int, int]] = _TIMES) -> bool:
    """Nearly all, as a few may be unknown. Counts this large would differ far more."""
    values = pd.to_numeric(cells, "coerce").astype(float)
    if len(values := values[(values > 0) & np.isfinite(values)]) < max(3, len(cells) / 2):
        return False
    low, high = values.min(), values.max()
    whole = low > 1e8 or not (values % 1).any()
    return whole and high < 2 * low and any(a <= low and high <= b for a, b in spans)


def _may_have_header(found: Description, part: Edges, names: list[str]) -> bool:
    """A first row that counts the edges, or whose names are unlike the rest and never recur."""
    if len(part.rows) < 3 or part.ids is not None:
        return False
    ends, weight = [names[part.rows[0]], names[part.cols[0]]], part.weights[0]
    last = f"{weight:.0f}" if "weight" in found.roles else ends[1]
    degrees = np.bincount(np.concatenate([part.rows, part.cols]))
    alone = degrees[[part.rows[0], part.cols[0]]].sum() == 2 and degrees.max() > 1
    if last == str(len(part.rows) - 1) and ends[0].isdecimal():
        used = np.union1d(part.rows[1:], part.cols[1:])
        largest = max(text.whole_number(names[at]) or 0 for at in used)
        return int(ends[0]) in (len(used), largest, largest + 1) or bool(alone)
    if ends[0] == str(len(part.rows) - 1) and ends[1].isdecimal():
        return bool(alone or degrees[part.rows[0]] == 1 < len(part.rows) / len(names))
    if ends == ["0", "1"] and (weight == 2 or "weight" not in found.roles):
        # So pandas heads unnamed columns. A real first vertex would have more edges than this.
        lone = found.separator == "," and degrees[part.rows[0]] == 1 and degrees.mean() > 4
        return bool(lone or (weight == 2 and (part.weights[1:] % 1).all()))
    # A column of weights may be headed 0, as by pandas, or by a year.
    if not alone or ("weight" in found.roles and weight != 0 and weight not in range(1900, 2100)):
        return False
    others = {shape(name) for name in names[:_ROWS_CHECKED] if name not in ends}
    return not re.search(r"\d", "".join(ends)) or others.isdisjoint(map(shape, ends))
