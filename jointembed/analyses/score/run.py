"""Scoring listed pairs from a fit alone, without its graphs."""

import json
from typing import Any

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.request import Request, takes
from jointembed.analyses.score.settings import ScoreSettings
from jointembed.analyses.selection import matching
from jointembed.english import count
from jointembed.errors import InputError, warn
from jointembed.features.embedding import EmbeddingMap
from jointembed.formats import pair_lists
from jointembed.models.joint import JointModel
from jointembed.store.results import ResultOrPath, as_result

# The attributes that the fit passes on.
_OF_COLLECTION = ("source", "source_fingerprint", "directed", "bipartite")


@takes(ScoreSettings)
def score(fit: ResultOrPath, pairs: Any, **options: Any) -> xr.Dataset:
    """Give the fitted weight of each listed pair: for a Bernoulli fit, an edge's probability.

    Parameters
    ----------
    fit : xarray.Dataset or path
        A result of `embed` or `project`, by `joint` or `greedy`.
    pairs : pandas.DataFrame or path
        A table with the columns `graph`, `source` and `target`.

    Returns
    -------
    xarray.Dataset
        Those columns and `score` along `pair`, in the same order, with any other columns as
        coordinates.

    Examples
    --------
    >>> _ = Path("pairs.csv").write_text("graph,source,target\\n0,1,2\\n5,0,19\\n")
    >>> je.score(fit, "pairs.csv")["score"].shape
    (2,)
    """
    request = Request(ScoreSettings, {"pairs": pairs, **options}, fit)
    fitted = as_result(fit, "embedding")
    model = EmbeddingMap.from_dataset(fitted).model
    if not isinstance(model, JointModel):
        raise InputError("A baseline gives no weights. Embed with --method joint or greedy.")
    covariates = schema.labels(fitted, "graph")
    listed = pair_lists.read(request.given("pairs"), covariates, model.vertices, model.space)

    scores = model.means(fitted, listed.graphs, listed.pairs)
    warnings = []
    is_loop = listed.pairs.space.is_loop(*listed.pairs.ends)
    if is_loop.any() and not model.preparation.diagonal:
        scores[is_loop] = np.nan
        loops = count(is_loop.sum(), "pair")
        warnings.append(f"The fit leaves out self-loops, so {loops} got NaN.")
        warn(warnings[0])

    columns = {name: ("pair", listed.table[name].to_numpy(object)) for name in pair_lists.ROLES}
    result = xr.Dataset(columns | {"score": ("pair", scores)})
    other_columns = listed.table.drop(columns=list(pair_lists.ROLES))
    result = schema.with_labels(result, "pair", other_columns).drop_vars("pair")
    result = result.isel(pair=matching(covariates, request.settings.where)[listed.graphs])
    result.attrs = {
        "embedding_settings": fitted.attrs["settings"],
        "warnings": json.dumps(warnings),
    }
    source = {name: fitted.attrs[name] for name in _OF_COLLECTION if name in fitted.attrs}
    return request.finish("scores", result, source)
