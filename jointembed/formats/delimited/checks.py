"""Step three: do the edges bear out what was only assumed of the columns?"""

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.delimited import edge_columns
from jointembed.formats.delimited.description import Description
from jointembed.formats.delimited.edge_columns import overlap, shape
from jointembed.formats.parts import Edges, WrongShapeError
from jointembed.formats.settings import ImportOptions

_ROWS_CHECKED = 1000
# Years, dates as YYYYMMDD, and Unix time from 1980 to 2100 in seconds and finer units.
_TIMES = [(1900, 2100), (19e6, 21e6), *((3e8 * 1000**k, 4e9 * 1000**k) for k in range(4))]


def check_columns(found: Description, cells: np.ndarray, options: ImportOptions) -> None:
    """From the first `cells` (line, column)."""
    rows, roles = cells[:_ROWS_CHECKED].tolist(), found.roles
    if "weight" in found.by_position and not (found.header and "source" not in found.by_position):
        column = [row[roles["weight"]] for row in rows[:50]]
        if all(map(text.is_word, column)) and text.END not in column:
            words = f"Its column {roles['weight'] + 1} holds words, and so no weights."
            raise InputError(words + edge_columns.advice(rows))
    if "weight" in found.by_position and _are_times(cells[:, roles["weight"]]):
        raise edge_columns.time_or_weight(str(roles["weight"] + 1))
    first, second, third = (roles["source"] + k for k in range(3))
    assumed = "source" in found.by_position and "graph" not in roles and not options.format
    if not assumed or third >= found.width or len(rows) < 4:
        return
    usual, shifted = overlap(rows, first, second), overlap(rows, second, third)
    pairs, triples = (len({tuple(row[first:end]) for row in rows}) for end in (third, third + 1))
    repeats = pairs < triples > 0.8 * len(rows)
    values = pd.to_numeric(cells[:_ROWS_CHECKED, first], errors="coerce") if shifted else [0]
    counter = (np.diff(values) == 1).all() and len({row[second] for row in rows}) < len(rows)
    rising = (np.diff(values) >= 0).all() and len(set(values)) > 2 and (counter or not usual)
    timed = _are_times(cells[:, first]) and not _are_times(cells[:, second])
    loops = [any(row[at] == row[at + 1] for row in rows) for at in (first, second)]
    repeats &= shifted > usual or (shifted > 0.3 and loops == [True, False])
    if timed or repeats or (rising and shifted > 0.4):
        raise InputError(
            f"Its column {first + 1} may be a layer, a time or a row number, since the next two "
            "look like the ends of edges. For a graph at each of its values, add --format "
            f"multiplex; for one graph, --source-column {second + 1} --target-column {third + 1} "
            "--weight-column none. If it does hold the sources, add --format edgelist."
        )


def check_edges(found: Description, part: Edges, options: ImportOptions) -> None:
    names, known = list(part.names or ()), set(part.names or ())
    for name in (name for name in names if " # " in name and not options.comments):
        if text.plain_name(name.partition(" # ")[0]) in known:
            raise InputError(
                f"In '{name[:50]}', # may begin a comment or be part of the name. "
                "Add --comments yes or --comments no."
            )
    if found.bipartite is None and len(shared := np.intersect1d(part.rows, part.cols)):
        raise InputError(
            f"It seems to join two sets of vertices, but both have {names[shared[0]]}. Add "
            "--bipartite yes if each side has its own numbers, and else --bipartite no."
        )
    if not (found.header or found.skip or options.header) and _may_have_header(found, part, names):
        raise InputError(
            f"Its first row ({names[part.rows[0]]}, {names[part.cols[0]]}) may be a header, counts "
            "or an edge. Add --header yes to pass over it, or --header no."
        )
    if options.format or options.source_column or options.weight_column or found.bipartite:
        return
    numeric = np.array([name[-1].isdigit() and text.is_number(name) for name in names], bool)
    if len(part.rows) > 1 and numeric[part.cols].all() and not numeric[part.rows].any():
        raise WrongShapeError(
            "Its first column holds words and its second numbers, which are hardly the same "
            "vertices. Add --format multiplex if the words name graphs, or --format edgelist."
        )
    if measures := [
        name for name, is_number in zip(names, numeric, strict=True) if is_number and "." in name
    ]:
        raise WrongShapeError(
            f"{listing(measures, 3)} do not look like vertices, nor is the table a square matrix. "
            "If it lists edges, add --format edgelist."
        )


def _are_times(cells: np.ndarray) -> bool:
    """Counts as large as these would differ by orders of magnitude."""
    if len(cells) < 3 or not any(
        text.is_number(cells[0])
        and low <= (text.whole_number(cells[0].partition(".")[0]) or 0) <= high
        for low, high in _TIMES
    ):
        return False
    values = pd.to_numeric(cells, errors="coerce")
    low, high = values.min(), values.max()
    whole = low > 1e8 or (values % 1 == 0).all()
    return whole and high < 2 * low and any(a <= low and high <= b for a, b in _TIMES)


def _may_have_header(found: Description, part: Edges, names: list[str]) -> bool:
    """A first row that counts the edges, or whose names are unlike the rest and never recur."""
    if len(part.rows) < 3 or part.ids is not None:
        return False
    ends = [names[part.rows[0]], names[part.cols[0]]]
    cells = [*ends, f"{part.weights[0]:.0f}"] if "weight" in found.roles else ends
    degrees = np.bincount(np.concatenate([part.rows, part.cols]))
    if cells[-1] == str(len(part.rows) - 1) and cells[0].isdecimal():
        used = np.union1d(part.rows[1:], part.cols[1:])
        largest = max(text.whole_number(names[at]) or 0 for at in used)
        return int(cells[0]) in (len(used), largest, largest + 1)
    if cells == ["0", "1", "2"] and part.weights[0] == 2:  # as pandas heads unnamed columns
        return bool((part.weights[1:] % 1).all())
    if "weight" in found.roles or degrees[[part.rows[0], part.cols[0]]].sum() > 2:
        return False
    others = {shape(name) for name in names[:_ROWS_CHECKED] if name not in ends}
    worded = not any(letter.isdigit() for letter in "".join(ends))
    return degrees.max() > 1 and (worded or others.isdisjoint(map(shape, ends)))
