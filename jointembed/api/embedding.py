"""`embed` and `project`."""

import os
from typing import Any, Literal

import xarray as xr

from jointembed.api.request import Request, as_result, source_of, takes
from jointembed.embedding import fit as fitting
from jointembed.formats.objects import as_graphs
from jointembed.settings.embedding import EmbedSettings, ProjectSettings


@takes(EmbedSettings)
def embed(graphs: Any, n_components: int | Literal["auto"] = 10, **options: Any) -> xr.Dataset:
    """Learn shared components, and each graph's loadings on them.

    `graphs` is a collection or its path; an (m, n, n) NumPy, Dask, Zarr or xarray array; or a
    list of SciPy sparse or networkx graphs.
    """
    request = Request(EmbedSettings, {"n_components": n_components, **options})
    graphs = as_graphs(graphs)
    with request.runner_over(graphs) as runner:
        result = fitting.fit(graphs.on(runner), request.settings, request.checkpoint(graphs))
    return request.finish("embedding", result, source_of(graphs))


@takes(ProjectSettings)
def project(fit: xr.Dataset | str | os.PathLike, graphs: Any, **options: Any) -> xr.Dataset:
    """Embed new graphs with a fit's components and preprocessing, matching vertices by name."""
    request = Request(ProjectSettings, options)
    fitted, graphs = as_result(fit, "embedding"), as_graphs(graphs)
    with request.runner_over(graphs) as runner:
        result = fitting.project(fitted, graphs.on(runner), request.settings.device)
    return request.finish("embedding", result, source_of(graphs))
