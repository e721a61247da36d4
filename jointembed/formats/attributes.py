"""What graph files say of their vertices, beyond the names that the edges use."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from jointembed import schema
from jointembed.errors import InputError, listing
from jointembed.formats.survey import SurveyedPart
from jointembed.formats.text import plain_name
from jointembed.formats.vertices import Alignment

# Three coordinates in one cell, as in [1.5, -20, 3].
_POINT = re.compile(r"[\[(]?\s*([-\d.e]+)[\s,]+([-\d.e]+)[\s,]+([-\d.e]+)\s*[\])]?")


def match_by_labels(parts: Sequence[SurveyedPart], old_vertices: pd.DataFrame | None) -> list[str]:
    """Rename the parts' vertices by their labels, if the files pair labels and ids differently.

    A label is an attribute such as a region's name. One that the collection to be appended to
    has already keeps the name that it has there. This gives notes for the account.
    """
    labelled = []
    for part in parts:
        if part.label:
            labelled.append((part, [plain_name(cell) for cell in part.attributes[part.label]]))
    if not labelled:
        return []
    attribute = labelled[0][0].label
    if any(len(set(labels) - {""}) < len(labels) for _, labels in labelled):
        _check_one_order(labelled, str(attribute))
        return []
    column = schema.coordinate_name(attribute)
    old_name_of = {}
    if old_vertices is not None and column in old_vertices:
        old_labels = old_vertices[column].astype(str)
        old_name_of = dict(zip(old_labels, old_vertices.index.astype(str), strict=True))

    pairings = set(old_name_of.items())
    n_mentions = len(old_name_of)
    for part, labels in labelled:
        pairings.update(zip(labels, part.vertices.names or (), strict=True))
        n_mentions += len(labels)
    n_labels = len({label for label, _ in pairings})
    n_ids = len({id_ for _, id_ in pairings})
    no_label_recurs = n_labels == n_mentions
    one_to_one = len(pairings) == n_labels == n_ids
    if no_label_recurs or one_to_one:
        return []

    for part, labels in labelled:
        names = tuple(old_name_of.get(label, label) for label in labels)
        part.vertices = replace(part.vertices, names=names)
        part.attributes = {
            key: cells for key, cells in part.attributes.items() if key != part.label
        }
    return [f"Vertices matched by the attribute {attribute}, since their ids differ between files"]


def _check_one_order(labelled: list[tuple[SurveyedPart, list[str]]], attribute: str) -> None:
    """Labels that repeat cannot match vertices. Ids can, if each always has the same label."""
    label_of: dict[str, str] = {}
    for part, labels in labelled:
        for id_, label in zip(part.vertices.names or (), labels, strict=True):
            if label and label_of.setdefault(id_, label) != label:
                raise InputError(
                    f"The node {id_} has the {attribute} '{label_of[id_]}' in one file and "
                    f"'{label}' in another, and some nodes have no {attribute} of their own to be "
                    "matched by. Name another attribute with --name-attribute, or match nodes by "
                    "their ids with --name-attribute none."
                )


def with_attributes(alignment: Alignment, parts: Sequence[SurveyedPart]) -> Alignment:
    """Add the files' vertex attributes to the table, unless it has a column of that name.

    Where files disagree, numbers such as coordinates are averaged, and text is left out.
    """
    frames = [
        pd.DataFrame(part.attributes, alignment.positions(part.vertices), dtype=object)
        for part in parts
        if part.attributes
    ]
    if not frames:
        return alignment
    # A row for each vertex of each file, indexed by its position in the collection.
    cells = _with_points_split(pd.concat(frames).replace("", np.nan))

    table = alignment.table.copy()
    averaged = []
    left_out = []
    for name in cells:
        if name in table or cells[name].isna().all():
            continue
        numbers = pd.to_numeric(cells[name], errors="coerce")
        is_numeric = numbers.count() == cells[name].count()
        by_vertex = (numbers if is_numeric else cells[name]).groupby(level=0)
        if by_vertex.nunique().max() <= 1:
            values = by_vertex.first()
        elif is_numeric:
            values = by_vertex.mean()
            averaged.append(name)
        else:
            left_out.append(name)
            continue
        table[name] = values.reindex(range(len(table))).to_numpy()

    notes = list(alignment.notes)
    if averaged:
        notes.append(f"Vertex attributes averaged over the files: {listing(averaged)}")
    if left_out:
        notes.append(f"Vertex attributes left out, as the files disagree: {listing(left_out)}")
    return replace(alignment, table=table, notes=notes)


def _with_points_split(cells: pd.DataFrame) -> pd.DataFrame:
    """A column of points becomes NAME_x, NAME_y and NAME_z. This changes the table."""
    for name in list(cells):
        given = cells[name].dropna()
        if len(given) and given.str.fullmatch(_POINT).all():
            coordinates = cells.pop(name).str.extract(_POINT)
            cells[[f"{name}_{axis}" for axis in "xyz"]] = coordinates.to_numpy()
    return cells
