from typing import Any

import numpy as np
import xarray as xr
from jointembed.analyses.norms.settings import NormsSettings

from jointembed.analyses.request import Request, takes
from jointembed.store.results import ResultOrPath, as_result


@takes(NormsSettings)
def norms(fit: ResultOrPath, **options: Any) -> xr.Dataset:
    """The length of each graph's features, as `norm(graph)`."""
    request = Request(NormsSettings, options, fit)
    features = as_result(fit, "embedding")["features"]
    norm = features.reduce(np.linalg.norm, "feature", ord=request.settings.order)
    return request.finish("norms", xr.Dataset({"norm": norm}), {})
