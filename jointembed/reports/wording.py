"""How narrations speak of vertices, weights, p-values and settings.

`jointembed.english` has plurals and lists.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.english import in_words
from jointembed.features.weights import TRANSFORMS
from jointembed.graphs.space import PairSpace

_MOST_LEADERS = 3  # more make a longer sentence
# A vertex with less than this share of the first one's score leads nothing, even if it is second.
# A larger share names fewer vertices.
_LEAST_LEADING_SHARE = 0.1


def vertex_phrases(result: xr.Dataset) -> pd.Series:
    """For sentences, in which a bare number would read as a count: "vertex 22" or "Pons (88)"."""
    vertices = schema.labels(result, "vertex")
    ids = vertices.index.to_series().astype(str)
    has_letter = ids.str.contains(r"[^\W\d]")
    by_id = ids.where(has_letter, "vertex " + ids)
    labels = schema.name_column(vertices)
    if labels is None:
        return by_id
    return by_id.where(labels == "", labels + " (" + ids + ")")


def vertex_count(space: PairSpace) -> str:
    """Such as "70 vertices", or "400 × 70 vertices"."""
    return f"{space.size_in_words} {'vertex' if space.n_vertices == 1 else 'vertices'}"


def side_words(space: PairSpace, plural: bool = False) -> list[str]:
    """What a vertex on each side of a component is called."""
    if space.directed:
        return ["sources", "targets"] if plural else ["source", "target"]
    noun = "vertices" if plural else "vertex"
    return [f"left {noun}", f"right {noun}"] if space.bipartite else [noun]


def leaders(names: pd.Series, sides: Iterable[np.ndarray], bipartite: bool = False) -> str:
    """The vertices with the largest scores (vertex,), on each of one or two `sides`."""
    named = []
    for scores in sides:
        sizes = np.abs(scores)
        top = np.argsort(-sizes, kind="stable")[:_MOST_LEADERS]
        leads = sizes[top] >= _LEAST_LEADING_SHARE * sizes[top[0]]
        named.append(in_words(names.iloc[top[leads]]))
    if len(named) == 1:
        return named[0]
    if bipartite:
        return f"{named[0]} on the left, and {named[1]} on the right"
    return f"{named[0]} as sources, and {named[1]} as targets"


def leaders_of(result: xr.Dataset, sides: Iterable[np.ndarray]) -> str:
    """The `leaders` among a result's vertices."""
    return leaders(vertex_phrases(result), sides, bool(result.attrs.get("bipartite")))


def transforms(*names: str) -> str:
    """Choices of `--weights`, as a methods paragraph names them."""
    return in_words(TRANSFORMS[name].description for name in names)


def weight_unit(transform: str) -> str:
    return TRANSFORMS[transform].unit


def pair_unit(settings: dict[str, Any]) -> str:
    """The scale on which an analysis with these settings models a pair."""
    by_loss = {"bernoulli": "log odds", "poisson": "expected count"}
    return by_loss.get(settings.get("loss", "")) or weight_unit(settings["weights"])


def p_value(p: float) -> str:
    """Such as "p = 0.012"."""
    # Two digits would show 0.0504, which is not significant, as 0.05, which is.
    return f"p = {p:.4g}" if f"{p:.2g}" == "0.05" else f"p = {p:.2g}"


def signed(value: float) -> str:
    """A difference, such as "+0.25" or "-1,200"."""
    return f"{value:+,.0f}" if abs(value) >= 100 else f"{value:+.3g}"


def chosen_graphs(settings: dict[str, Any]) -> list[str]:
    """The methods' sentence on `--where`, if that was used."""
    where = settings.get("where")
    return [f"Only graphs with {in_words(where)} were used."] if where else []


def cell(value: Any, most: int = 300) -> str:
    """Any value as text of at most about so many characters, for a cell of the page."""
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return "–"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    if isinstance(value, list):
        value = ", ".join(map(str, value)) or "–"
    text = str(value)
    return text if len(text) <= most else f"{text[:most]}…"
