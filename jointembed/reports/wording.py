"""How the page's sentences give numbers, lists and settings."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.features.weights import TRANSFORMS


def in_words(items: Iterable[Any], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    texts = [f"{item!s:.120}" for item in items]
    if len(texts) > most:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def vertex_names(result: xr.Dataset) -> pd.Series:
    """Such as "vertex 22" or "Hippocampus (50)", since a bare number would read as a count."""
    vertices = schema.labels(result, "vertex")
    ids, labels = vertices.index.to_series().astype(str), schema.name_column(vertices)
    plain = ids.where(ids.str.contains(r"[^\W\d]"), "vertex " + ids)
    return plain if labels is None else plain.where(labels == "", labels + " (" + ids + ")")


def leaders(names: pd.Series, sides: Iterable[np.ndarray]) -> str:
    """The vertices with the largest scores; given two sides, the sources and then the targets."""
    named = []
    for sizes in map(np.abs, sides):
        top = np.argsort(-sizes, kind="stable")[:3]
        # A vertex far behind the first leads nothing, even if it comes second.
        named.append(in_words(names.iloc[top[sizes[top] >= sizes[top[0]] / 10]]))
    return named[0] if len(named) == 1 else "{} as sources, and {} as targets".format(*named)


def transforms(*names: str) -> str:
    return in_words(TRANSFORMS[name].description for name in names)


def weight_unit(name: str) -> str:
    return "weight" if name == "raw" else f"{name} weight"


def pair_unit(settings: dict[str, Any]) -> str:
    """The scale on which an analysis with these settings models a pair."""
    scales = {"bernoulli": "log odds", "poisson": "expected count"}
    return scales.get(settings.get("loss", "")) or weight_unit(settings["weights"])


def p_value(p: float, shuffles: int = 0) -> str:
    """A permutation test that is at its floor could not have shown stronger evidence."""
    # Two digits would show 0.0504, which is not significant, as 0.05, which is.
    text = f"p = {p:.4g}" if f"{p:.2g}" == "0.05" else f"p = {p:.2g}"
    at_floor = shuffles and np.isclose(p, 1 / (shuffles + 1), atol=0)
    return f"{text}, the least that {shuffles:,} shuffles can give" if at_floor else text


def chosen_graphs(settings: dict[str, Any]) -> list[str]:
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
