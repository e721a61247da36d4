"""What both the narrations and the figures of several analyses read off their results."""

import xarray as xr

# A test with a p-value up to this is called significant. A higher level finds weaker effects, and
# more that are not there.
LEVEL = 0.05


def scored_sides(tables: xr.Dataset) -> dict[str, str]:
    """The stems of the variables that score vertices, by the role in which they score them.

    The stem "vertex" stands for `vertex_score`, `top_vertex` and `top_vertex_score`.
    """
    if "target_vertex_score" in tables.data_vars:
        return {"source": "vertex", "target": "target_vertex"}
    return {"vertex": "vertex"}
