"""What both the narrations and the figures of several analyses read off their results."""

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference.patterns import effect_of, effect_tables
from jointembed.graphs.recorded import recorded_space
from jointembed.reports.wording import side_words

# A test with a p-value up to this is called significant. A higher level finds weaker effects, and
# more that are not there.
LEVEL = 0.05


def scored_sides(tables: xr.Dataset) -> dict[str, str]:
    """The stems of the variables that rank each side's vertices, by the word for those vertices.

    The stem "vertex" stands for `top_vertex` and `top_vertex_score`.
    """
    return dict(zip(side_words(recorded_space(tables)), ("vertex", "target_vertex"), strict=False))


def vertex_scores(tables: xr.Dataset) -> np.ndarray:
    """(side, vertex, ...): a pattern's scores, or with a last axis those of several components."""
    names = [name for name in ("vertex_score", "target_vertex_score") if name in tables.data_vars]
    by_role = np.array([tables[name].transpose("vertex", ...).values for name in names])
    return recorded_space(tables).from_roles(by_role)


def contrast_phrase(trait: xr.Dataset, contrast: str) -> str:
    """What an effect compares, given one target's part of an association.

    Classes that are only codes need their target's name, as in "Sex 1 minus 0".
    """
    if contrast[:1].isdigit():
        return f"{trait['target'].item()} {contrast}"
    return contrast


def with_forward_pattern(regression: xr.Dataset) -> xr.Dataset:
    """A regression on loadings, whose top vertices, edges and groups are its forward pattern's.

    Its attribute `pattern` says what its tables are of. Those of the coefficients are no map of
    the effect, so they are replaced.
    """
    if regression.attrs["pattern"] == "forward":
        return regression
    tables = effect_tables(
        effect_of(regression),
        schema.labels(regression, "vertex"),
        regression.attrs.get("by"),
        schema.settings(regression)["top"],
    )
    return regression.assign(tables.data_vars).assign_attrs(tables.attrs)
