"""Bipartite graphs from networks that mark each node's side, as networkx and igraph do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jointembed import sides
from jointembed.errors import InputError
from jointembed.formats.parts import Edges

# The attributes that mark a node's side: networkx's, igraph's, and ours.
SIDE_ATTRIBUTES = ("bipartite", "type", sides.COLUMN)
_IS_LEFT = {
    **dict.fromkeys(("0", "0.0", "false", sides.LEFT), True),
    **dict.fromkeys(("1", "1.0", "true", sides.RIGHT), False),
}


def with_two_sides(part: Edges, attributes: Mapping[str, Sequence[Any]]) -> Edges:
    """The part as a bipartite graph. `attributes` has each node's values, by name."""
    mark, is_left = _marked_sides(attributes)
    labels = np.array(part.names, object)
    within = np.flatnonzero(is_left[part.rows] == is_left[part.cols])
    if len(within):
        edge = part.edge_in_words(part.rows[within[0]], part.cols[within[0]])
        raise InputError(
            f"{part.message_start(0)} edge {edge} joins two nodes with the same '{mark}', so the "
            "graph is not bipartite. Remove that edge, or read it as an ordinary graph."
        )
    order = sides.left_first(is_left)
    ends = np.argsort(order)[[part.rows, part.cols]]
    names = sides.names_of(sides.LEFT, labels[is_left])
    names += sides.names_of(sides.RIGHT, labels[~is_left])
    others = {key: cells for key, cells in part.attributes.items() if key != mark}
    return replace(
        part,
        rows=ends.min(axis=0),
        cols=ends.max(axis=0),
        names=names,
        n_left=int(is_left.sum()),
        attributes={key: [cells[at] for at in order] for key, cells in others.items()},
        label=None,
    )


def _marked_sides(attributes: Mapping[str, Sequence[Any]]) -> tuple[str, np.ndarray]:
    """The attribute that marks the sides, and a mask of the left nodes."""
    for name in SIDE_ATTRIBUTES:
        is_left = [_IS_LEFT.get(str(cell).casefold()) for cell in attributes.get(name, [None])]
        if None not in is_left:
            return name, np.array(is_left, bool)
    raise InputError(
        "A bipartite network must say which side each node is on. Give every node the attribute "
        "'bipartite', with 0 for the left side and 1 for the right."
    )
