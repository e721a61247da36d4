"""The account of some scored pairs."""

import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference.summary import table
from jointembed.formats.account import count

_MEANINGS = {"bernoulli": "probability of an edge", "poisson": "expected count"}


def summary(result: xr.Dataset) -> str:
    heading = f"Scores of {count(result.sizes['pair'], 'pair')}: each one's {meaning(result)}"
    return "\n".join([heading, "", table(rows(result), most=20)])


def meaning(result: xr.Dataset) -> str:
    settings = schema.embedding_settings(result)
    usual = _MEANINGS.get(settings.get("loss", ""), "fitted weight")
    return (
        usual
        if settings["weights"] in ("raw", "binary")
        else f"fitted {settings['weights']} weight"
    )


def rows(result: xr.Dataset) -> pd.DataFrame:
    return pd.DataFrame(
        {name: result[name].values for name in ("graph", "source", "target", "score")}
    )
