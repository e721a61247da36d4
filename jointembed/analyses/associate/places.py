"""How an association's narration says where a target lies: a sentence and a table for each kind.

A `trait` is one target's part of the result, and has been found. A place is named if it is
significant family-wise or at a false discovery rate. Each table says which weights it is on.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.associate import reading
from jointembed.analyses.associate.tables import group_pairs
from jointembed.analyses.inference import pattern_narration
from jointembed.analyses.inference.leaders import largest_first
from jointembed.analyses.inference.reading import LEVEL, contrast_phrase
from jointembed.english import count, in_words
from jointembed.graphs.recorded import recorded_space
from jointembed.reports import wording
from jointembed.reports.section import Table

# The columns of the tables, by the endings of their variables. A table shows those that it has.
_HEADINGS = {
    "effect_size": "effect size",
    "standardized_effect": "standardised",
    "correlation_effect": "as correlation",
    "p_value": "p",
    "q_value": "q",
}


class Place(NamedTuple):
    sentence: str
    detail: str | None  # on how large the effect is there
    table: Table | None


def places(trait: xr.Dataset) -> Iterator[Place]:
    if reading.is_named(trait, "vertex").any():
        yield _vertices(trait)
    if "group_p_value" in trait.data_vars and reading.is_named(trait, "group").any():
        yield _groups(trait)
    if reading.is_named(trait, "edge").any():
        yield _edges(trait)
    if "component" in reading.significant_tests(trait):
        yield _component(trait)
    if "cluster" in reading.significant_tests(trait):
        yield _clusters(trait)


def _vertices(trait: xr.Dataset) -> Place:
    order = reading.strongest_vertices(trait)
    names = reading.with_directions(trait, wording.vertex_phrases(trait)).to_numpy()[order]
    columns = {"vertex": schema.vertex_names(trait).to_numpy()}
    if "vertex_direction" in trait.data_vars:
        columns["pairs"] = trait["vertex_direction"].values
    columns["effect"] = trait["vertex_effect"].values
    frame = pd.DataFrame(columns | _columns(trait, "vertex")).iloc[order]

    opening = "The pairs change at"
    if trait.attrs.get("vertices_centred"):
        opening = "Against the average vertex, the target shows at"
    first = trait.isel(vertex=order[0])
    effect = _effect_phrase(first, "vertex", float(first["vertex_effect"]))
    caption = f"{_p_and_q(trait)} {_units(trait)}, summed over the vertex's pairs."
    if "effect_size" in trait.data_vars and reading.wide_weights(trait) != trait.attrs["weights"]:
        caption += " Effect sizes are in those weights too, unlike the overall one."
    if "as correlation" in frame:
        caption += " As a correlation, it is their mean."
    return Place(
        f"{opening} {_named(frame, names, 'vertex', 'vertices')}.",
        f"Summed over the pairs of {names[0]}, {effect}. As the strongest, it may be overstated.",
        _top_rows(trait, frame, "Vertices", caption),
    )


def _groups(trait: xr.Dataset) -> Place:
    rows, cols = group_pairs(trait)
    order = np.argsort(-trait["group_statistic"].values[rows, cols], kind="stable")
    rows, cols = rows[order], cols[order]
    row_labels, col_labels = trait["row_group"].values[rows], trait["col_group"].values[cols]
    first, second = pattern_narration.group_headings(trait)
    matrices = {"mean effect": trait["group_mean"].values} | _columns(trait, "group")
    columns = {heading: matrix[rows, cols] for heading, matrix in matrices.items()}
    frame = pd.DataFrame({first: row_labels, second: col_labels} | columns)

    ends = zip(row_labels, col_labels, strict=True)
    names = np.array([pattern_narration.edge_name(trait, row, col) for row, col in ends])
    contrast = contrast_phrase(trait, trait["contrast"].item())
    caption = f"{_p_and_q(trait)} Effects are in {reading.unit(trait)}, {contrast}."
    if reading.has_many_classes(trait):
        caption += " The effect size, p and q are of all the classes."
    by = trait.attrs["by"]
    return Place(
        f"By {by}, they change in {_named(frame, names, 'pair of groups', 'pairs of groups')}.",
        None,
        _top_rows(trait, frame, f"Groups by {by}", caption),
    )


def _edges(trait: xr.Dataset) -> Place:
    ends = trait["edge_row"].values, trait["edge_col"].values
    names, effects = schema.vertex_names(trait), reading.shown_effects(trait, "edge")
    columns = {"from": names.loc[ends[0]].to_numpy(), "to": names.loc[ends[1]].to_numpy()}
    columns["effect"] = effects
    if "edge_effect_interval" in trait.data_vars:
        columns["95% from"], columns["95% to"] = trait["edge_effect_interval"].values.T
    frame = pd.DataFrame(columns | _columns(trait, "edge"))

    phrases = wording.vertex_phrases(trait)
    strongest = pattern_narration.edge_name(trait, phrases.loc[ends[0][0]], phrases.loc[ends[1][0]])
    n_family_wise = int((frame["p"] <= LEVEL).sum())
    n_discovered = int((trait["pair_q_value"] <= LEVEL).sum()) if "pair" in trait.dims else 0
    edges = _counts(n_family_wise, n_discovered, "edge", "edges")
    effect = _effect_phrase(trait.isel(edge_rank=0), "edge", effects[0])
    caveat = "They were picked for being large, and so overstate their size."
    if "edge_shrunk_effect" in trait.data_vars:
        caveat = "They are shrunk to what new graphs are expected to show."
    return Place(
        f"The weight changes at {edges}, led by {strongest}.",
        f"At the edge {strongest}, {effect}.",
        _top_rows(trait, frame, "Edges", f"{_p_and_q(trait)} {_units(trait)}. {caveat}"),
    )


def _component(trait: xr.Dataset) -> Place:
    sides = reading.component_sides(trait)
    names = schema.vertex_names(trait).to_numpy()
    frames = []
    side_vertices = recorded_space(trait).side_vertices
    for (role, entries), vertices in zip(sides.items(), side_vertices, strict=True):
        order = vertices[largest_first(entries[vertices])]
        frames.append(pd.DataFrame({role: names[order], "entry": entries[order]}))
    leaders = wording.leaders_of(trait, sides.values())
    significance = wording.p_value(float(trait["test_p_value"].sel(test="component")))
    caption = f"It is fitted to {wording.transforms(reading.wide_weights(trait))}."
    return Place(
        f"A set of pairs changes together, led by {leaders} ({significance}).",
        None,
        _top_rows(trait, pd.concat(frames, axis=1), "Largest entries of the component", caption),
    )


def _clusters(trait: xr.Dataset) -> Place:
    frame = pd.DataFrame(
        {
            "edges": trait["cluster_edges"].values,
            "vertices": trait["cluster_vertices"].values,
            "effect": reading.shown_effects(trait, "cluster"),
            "p": trait["cluster_p_value"].values,
        }
    )
    edges, n_vertices = count(int(frame["edges"][0]), "edge"), int(frame["vertices"][0])
    significance = wording.p_value(frame["p"][0])
    if not reading.has_local_cluster(trait):
        sentence = (
            f"The effect is widespread: a cluster of {edges} ({significance}) reaches "
            f"{n_vertices:,} of the {trait.sizes['vertex']:,} vertices, and so locates nothing."
        )
        return Place(sentence, None, None)
    caption = (
        "Each p is family-wise. A cluster's effect is the mean size of its edges' effects, in "
        f"{reading.unit(trait)}."
    )
    return Place(
        f"An effect lies in a cluster of {edges} among {n_vertices:,} vertices ({significance}).",
        None,
        _top_rows(trait, frame[frame["p"] <= LEVEL], "Significant clusters", caption),
    )


def _columns(trait: xr.Dataset, kind: str) -> dict[str, np.ndarray]:
    """What a table of vertices, groups or edges shows after its effect."""
    headings = {"contrast": "contrast"} if reading.has_many_classes(trait) else {}
    return {
        heading: trait[f"{kind}_{ending}"].values
        for ending, heading in (headings | _HEADINGS).items()
        if f"{kind}_{ending}" in trait.data_vars
    }


def _top_rows(trait: xr.Dataset, frame: pd.DataFrame, heading: str, caption: str) -> Table:
    """A table of as many rows as `--top` asks for."""
    top = schema.settings(trait)["top"]
    heading += f" for {trait['target'].item()}"
    return Table(frame.head(top), heading, caption, wide=frame.shape[1] > 4, terminal_rows=None)


def _named(frame: pd.DataFrame, names: np.ndarray, one: str, many: str) -> str:
    """Such as "2 vertices family-wise: a and b". Both the `frame` and the `names` are in order."""
    is_family_wise = (frame["p"] <= LEVEL).to_numpy()
    is_discovered = (frame["q"] <= LEVEL).to_numpy() if "q" in frame else is_family_wise
    counts = _counts(is_family_wise.sum(), is_discovered.sum(), one, many)
    return f"{counts}: {in_words(names[is_family_wise | is_discovered], 3)}"


def _counts(n_family_wise: int, n_discovered: int, one: str, many: str) -> str:
    at_rate = f"at a false discovery rate of {LEVEL:.0%}"
    if not n_family_wise:
        return f"{count(n_discovered, one, many)} {at_rate}, and none family-wise"
    phrase = f"{count(n_family_wise, one, many)} family-wise"
    return f"{phrase}, and {n_discovered:,} {at_rate}" if n_discovered > n_family_wise else phrase


def _effect_phrase(place: xr.Dataset, kind: str, effect: float) -> str:
    """Of a `place`, which is a trait at one vertex or at one edge, as `kind` says."""
    size = f"{effect:+.3g} in {reading.unit(place)}"
    if kind == "edge" and "edge_correlation_effect" in place.data_vars:
        size += f", or {float(place['edge_correlation_effect']):+.3g} in correlation"
    contrast = contrast_phrase(place, place[f"{kind}_contrast"].item())
    significance = wording.p_value(float(place[f"{kind}_p_value"]))
    return f"the effect is {size}, {contrast} (family-wise {significance})"


def _p_and_q(trait: xr.Dataset) -> str:
    if "effect_size" not in trait.data_vars:
        return "Each p is family-wise."
    return "Each p is family-wise, and q is the false discovery rate."


def _units(trait: xr.Dataset) -> str:
    units = f"Effects are in {reading.unit(trait)}"
    if reading.has_many_classes(trait):
        return units  # each row has its own contrast
    return f"{units}, {contrast_phrase(trait, trait['contrast'].item())}"
