"""Scoring listed pairs from a fit alone, without its graphs."""

import json
from typing import Any

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed import fitting
from jointembed.analyses.request import Request, takes
from jointembed.analyses.score.settings import ScoreSettings
from jointembed.analyses.selection import matching
from jointembed.errors import InputError, warn
from jointembed.formats import pair_lists
from jointembed.formats.account import count
from jointembed.models.joint import JointModel
from jointembed.store.results import ResultOrPath, as_result


@takes(ScoreSettings)
def score(fit: ResultOrPath, pairs: Any, **options: Any) -> xr.Dataset:
    """Give the fitted weight of each listed pair: for a Bernoulli fit, an edge's probability.

    `pairs` is a file or a DataFrame with the columns `graph`, `source` and `target`. The result
    has those and `score` along `pair`, in the same order, with any other columns as coordinates.

    >>> _ = Path("pairs.csv").write_text("graph,source,target\\n0,1,2\\n5,0,19\\n")
    >>> je.score(fit, "pairs.csv")["score"].shape
    (2,)
    """
    request = Request(ScoreSettings, {"pairs": pairs, **options}, fit)
    fitted = as_result(fit, "embedding")
    model, graphs = fitting.model_of(fitted), schema.labels(fitted, "graph")
    if not isinstance(model, JointModel):
        raise InputError("A baseline gives no weights. Embed with --method joint or greedy.")
    listed = pair_lists.read(request.given("pairs"), graphs, model.vertices, model.directed)
    scores, cautions = model.means(fitted, listed.graphs, listed.pairs), []
    if not model.preparation.diagonal and (loops := np.equal(*listed.pairs.ends)).any():
        scores[loops] = np.nan
        cautions.append(f"The fit leaves out self-loops, so {count(loops.sum(), 'pair')} got NaN.")
        warn(cautions[-1])
    columns = {name: ("pair", listed.table[name].to_numpy(object)) for name in pair_lists.ROLES}
    result = xr.Dataset(columns | {"score": ("pair", scores)})
    others = listed.table.drop(columns=list(pair_lists.ROLES))
    result = schema.with_labels(result, "pair", others).drop_vars("pair")
    result = result.isel(pair=matching(graphs, request.settings.where)[listed.graphs])
    result.attrs = {
        "embedding_settings": fitted.attrs["settings"],
        "warnings": json.dumps(cautions),
    }
    carried = ("source", "source_fingerprint", "directed")
    return request.finish("scores", result, {k: v for k, v in fitted.attrs.items() if k in carried})
