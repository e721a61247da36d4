"""The space that a collection's tables, or a result, record."""

import xarray as xr

from jointembed import schema
from jointembed.errors import InputError
from jointembed.graphs.space import BipartiteSpace, PairSpace, square_space


def recorded_space(dataset: xr.Dataset) -> PairSpace:
    """From the attributes of `space_attributes`, and from the vertices."""
    if not dataset.attrs.get("bipartite"):
        n_vertices = dataset.sizes.get("vertex", 1)  # `sel` may have taken the dimension away
        return square_space(n_vertices, bool(dataset.attrs.get("directed")))
    is_left = schema.is_left(dataset)
    if is_left.all() or not is_left.any():
        raise InputError(
            "This is of bipartite graphs, and has lost all the vertices of one side. Give it with "
            "vertices of both."
        )
    return BipartiteSpace(int(is_left.sum()), int((~is_left).sum()))
