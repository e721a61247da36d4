"""What graph files say of their vertices, beyond the names that the edges use."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from jointembed import schema
from jointembed.errors import listing
from jointembed.formats.survey import Piece
from jointembed.formats.text import plain_name
from jointembed.formats.vertices import Alignment

_POINT = re.compile(r"[\[(]?\s*([-\d.e]+)[\s,]+([-\d.e]+)[\s,]+([-\d.e]+)\s*[\])]?")


def relabel(pieces: Sequence[Piece], old: pd.DataFrame | None) -> list[str]:
    """Name vertices by their labels, if the files pair labels and ids differently."""
    labelled = [
        (piece, tuple(map(plain_name, piece.attributes[piece.label])))
        for piece in pieces
        if piece.label
    ]
    if not labelled:
        return []
    attribute = labelled[0][0].label
    known = {}
    if old is not None and (column := schema.coordinate_name(attribute)) in old:
        known = dict(zip(old[column].astype(str), old.index.astype(str), strict=True))
    pairs = {*known.items()}
    for piece, labels in labelled:
        pairs.update(zip(labels, piece.vertices.names or (), strict=True))
    n_labels, n_ids = (len(set(side)) for side in zip(*pairs, strict=True))
    recur = n_labels < len(known) + sum(len(labels) for _, labels in labelled)
    if not recur or len(pairs) == n_labels == n_ids:
        return []
    for piece, labels in labelled:
        piece.vertices = replace(piece.vertices, names=tuple(known.get(k, k) for k in labels))
        piece.attributes = {k: v for k, v in piece.attributes.items() if k != piece.label}
    return [f"Vertices matched by the attribute {attribute}, since their ids differ between files"]


def with_attributes(alignment: Alignment, pieces: Sequence[Piece]) -> Alignment:
    """Where files disagree, numbers such as coordinates are averaged, and text is left out."""
    frames = []
    for piece in (piece for piece in pieces if piece.attributes):
        at = alignment.positions(piece.vertices)
        frames.append(pd.DataFrame(piece.attributes, at, dtype=object))
    if not frames:
        return alignment
    table, notes, cells = alignment.table.copy(), [], pd.concat(frames).replace("", np.nan)
    for name in list(cells):
        given = cells[name].dropna()
        if len(given) and given.str.fullmatch(_POINT).all():
            axes = cells.pop(name).str.extract(_POINT)
            cells[[f"{name}_{axis}" for axis in "xyz"]] = axes.to_numpy()
    averaged, lost = list[str](), list[str]()
    for name in (name for name in cells if name not in table and cells[name].notna().any()):
        numbers = pd.to_numeric(cells[name], errors="coerce")
        numeric = numbers.count() == cells[name].count()
        by_vertex = (numbers if numeric else cells[name]).groupby(level=0)
        differ = by_vertex.nunique().max() > 1
        (averaged if numeric else lost).extend([name] * int(differ))
        if numeric or not differ:
            values = by_vertex.mean() if differ else by_vertex.first()
            table[name] = values.reindex(range(len(table))).to_numpy()
    notes += [f"Vertex attributes averaged over the files: {listing(averaged)}"] * bool(averaged)
    notes += [f"Vertex attributes left out, as the files disagree: {listing(lost)}"] * bool(lost)
    return replace(alignment, table=table, notes=alignment.notes + notes)
