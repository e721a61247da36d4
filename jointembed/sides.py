"""The two sides of bipartite graphs, in names and in vertex tables.

The *left* vertices are a matrix's rows, or a list's sources. The *right* ones are its columns, or
the targets. A *label* is what a user's file calls a vertex. User 1 and item 1 have the same label,
so a vertex's *name* is its side and its label: `left_1` and `right_1`.

A vertex table lists the left vertices first, and its column `side` says which is which.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

COLUMN = "side"
LEFT, RIGHT = "left", "right"
BOTH = (LEFT, RIGHT)


def name_of(side: str, label: Any) -> str:
    return f"{side}_{label}"


def side_of(name: Any) -> str | None:
    """The side that a name begins with, if any."""
    side, underscore, _ = str(name).partition("_")
    return side if underscore and side in BOTH else None


def label_of(name: Any) -> str:
    """A name without its side."""
    return str(name).partition("_")[2] if side_of(name) else str(name)


def names_of(side: str, labels: Iterable[Any]) -> list[str]:
    """The names of one side's vertices. Labels that are such names already stay as they are."""
    texts = [str(label) for label in labels]
    if all(side_of(text) == side for text in texts):
        return texts
    return [name_of(side, text) for text in texts]


def count_left(names: Iterable[Any]) -> int:
    return sum(side_of(name) == LEFT for name in names)


def joined(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """The vertex table, from one for each side that is indexed by label or by name."""
    names = [*names_of(LEFT, left.index), *names_of(RIGHT, right.index)]
    table = pd.concat([left, right], ignore_index=True).set_axis(pd.Index(names, name="vertex"))
    return with_column(table)


def with_column(table: pd.DataFrame) -> pd.DataFrame:
    """A table that is indexed by names, with their sides as its first column.

    A column `side` that says something else is kept as `side_`.
    """
    of_names = np.array([side_of(name) for name in table.index], object)
    if COLUMN in table:
        is_known = table[COLUMN].notna().to_numpy()
        if (table[COLUMN].to_numpy()[is_known] == of_names[is_known]).all():
            table = table.drop(columns=COLUMN)
        else:
            table = table.rename(columns={COLUMN: f"{COLUMN}_"})
    return pd.concat([pd.DataFrame({COLUMN: of_names}, table.index), table], axis=1)


def left_first(is_left: np.ndarray) -> np.ndarray:
    """The positions that put the left vertices first, and keep the order within each side."""
    return np.argsort(~is_left, kind="stable")
