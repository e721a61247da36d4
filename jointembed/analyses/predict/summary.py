"""The account of some predictions."""

import pandas as pd
import xarray as xr

from jointembed.analyses.inference.summary import table


def summary(result: xr.Dataset) -> str:
    heading = f"Predicted {result.attrs['target']} for {result.sizes['graph']:,} graphs"
    return "\n".join([heading, "", table(predictions(result), most=40)])


def predictions(result: xr.Dataset) -> pd.DataFrame:
    """For classes, with the probability of the one that is predicted."""
    rows = pd.DataFrame({name: result[name].values for name in ("graph", "predicted")})
    if "probability" in result:
        chosen = result["predicted"].values[:, None] == result["class"].values
        rows["probability"] = result["probability"].values[chosen]
    return rows
