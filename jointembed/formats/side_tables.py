"""Which side of bipartite graphs each row of a `--vertices` table is about.

A column `side` may say so, or names such as left_1 may. Otherwise the graphs tell: by the labels
that they use on each side or, if they have none, by the lengths of their sides.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import text, vertex_tables
from jointembed.formats.spellings import lookup
from jointembed.formats.vertices import Origins, used_names
from jointembed.store.location import absolute

_SIDE_WORDS = {
    **dict.fromkeys(("left", "row", "source"), sides.LEFT),
    **dict.fromkeys(("right", "col", "column", "target"), sides.RIGHT),
}
_REMEDY = "Give it a column 'side' with left or right in each row."


def read(path: str, origins: Mapping[str, Origins]) -> dict[str, pd.DataFrame]:
    """The rows of each side that the table describes, for `declared.align`.

    `origins` has the files' vertices on each side, by their labels.
    """
    used = {side: used_names(origins[side]) for side in sides.BOTH}
    names = {sides.name_of(side, label) for side in sides.BOTH for label in used[side]}
    table = vertex_tables.read(absolute(path), names.union(*used.values()))

    named_by = next((name for name in table if all(map(sides.side_of, table[name]))), None)
    stated_by = next((name for name in table if name.casefold() == sides.COLUMN), None)
    if named_by:
        side_of_row = table[named_by].map(sides.side_of).to_numpy()
        table[named_by] = table[named_by].map(sides.label_of)
    elif stated_by:
        side_of_row = _stated_sides(table.pop(stated_by), path)
    elif names:
        side_of_row = _sides_by_label(table, used, path)
    else:
        side_of_row = _sides_by_length(len(table), origins, path)
    return {
        side: table[side_of_row == side].dropna(axis=1, how="all")
        for side in sides.BOTH
        if (side_of_row == side).any()
    }


def _stated_sides(column: pd.Series, path: str) -> np.ndarray:
    found = column.astype(str).str.strip().str.casefold().map(_SIDE_WORDS)
    if found.hasnans:
        others = listing(column[found.isna()].fillna("an empty cell").unique(), 3)
        raise InputError(
            f"{path}: Its column {column.name} has {others}. Write left for a row or a source, and "
            "right for a column or a target. If it means something else, rename it."
        )
    return found.to_numpy()


def _sides_by_label(table: pd.DataFrame, used: Mapping[str, list[str]], path: str) -> np.ndarray:
    """By the column that holds most of the labels, and by the first of any that tie."""
    candidates = []
    for name in table:
        labels = [text.plain_name(str(cell)) for cell in table[name]]
        on_side = [lookup(labels, used[side]) for side in sides.BOTH]
        masks = np.array([[label in known for label in labels] for known in on_side])
        # An attribute, such as a count, may equal labels by chance, but it repeats itself.
        is_ids = len(set(labels)) == len(labels) or name == table.columns[0]
        candidates.append((masks.any(axis=0).sum() if is_ids else 0, np.array(labels), masks))
    n_matched, cells, (is_left, is_right) = max(candidates, key=lambda candidate: candidate[0])

    if not n_matched:
        some = [*used[sides.LEFT][:2], *used[sides.RIGHT][:2]]
        raise InputError(f"{path} lists none of the graphs' vertices ({listing(some)}). {_REMEDY}")
    if (is_left & is_right).any():
        both = listing(cells[is_left & is_right], 3)
        raise InputError(f"{path} lists {both}, which both sides of the graphs have. {_REMEDY}")
    if not (is_left.any() and is_right.any()):
        return np.full(len(table), sides.LEFT if is_left.any() else sides.RIGHT)
    if not (is_left | is_right).all():
        neither = listing(cells[~is_left & ~is_right], 3)
        raise InputError(f"{path} lists {neither}, whose side no graph shows. {_REMEDY}")
    return np.where(is_left, sides.LEFT, sides.RIGHT)


def _sides_by_length(n_listed: int, origins: Mapping[str, Origins], path: str) -> np.ndarray:
    """For matrices without names: the table lists their rows, their columns, or both in turn."""
    n_rows, n_cols = (next(iter(origins[side])).size for side in sides.BOTH)
    if n_listed == n_rows + n_cols:
        return np.repeat(sides.BOTH, [n_rows, n_cols])
    if n_listed in (n_rows, n_cols) and n_rows != n_cols:
        return np.full(n_listed, sides.LEFT if n_listed == n_rows else sides.RIGHT)
    raise InputError(
        f"It is unclear which of the matrices' {n_rows:,} rows and {n_cols:,} columns the "
        f"{n_listed:,} vertices of {path} are. {_REMEDY}"
    )
