"""Lines that the accounts of regressions, classifications and interpretations share."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.errors import listing

_MOST_ROWS = 20
_MOST_GROUPS = 12


def graphs_used(result: xr.Dataset) -> list[str]:
    group = schema.settings(result)["group"]
    dropped = json.loads(result.attrs["dropped"])
    used = int(result["n_obs"])
    line = f"Used {used:,} of {used + sum(map(len, dropped.values())):,} graphs"
    if group:
        line += f", from {int(result['n_subjects']):,} subjects by {group}"
    return [
        line,
        *(f"Dropped {len(ids):,} with {why}: {listing(ids, 5)}" for why, ids in dropped.items()),
    ]


def validation(result: xr.Dataset) -> str:
    how = "refitting the embedding in each" if result.attrs["refitted"] else "without refitting"
    return f"Cross-validated in {int(result['fold'].max()):,} folds, {how}"


def table(rows: pd.DataFrame, index: bool = False, most: int | None = _MOST_ROWS) -> str:
    return rows.to_string(index=index, max_rows=most, float_format="{:.4g}".format, na_rep="-")


def pattern(tables: xr.Dataset, names: pd.Series) -> list[str]:
    """The top vertices and edges and the group sums of one component, or of an effect."""
    leaders = names.loc[tables["top_vertex"].values].to_numpy()
    vertices = pd.DataFrame({"vertex": leaders, "score": tables["top_vertex_score"].values})
    edges = top_edges(tables, names).rename(columns={"from": "edge from"})
    lines = [table(vertices, most=None), "", table(edges, most=None)]
    if "group_sum" in tables:
        lines += ["", f"Sums within and between groups by {tables.attrs['by']}:", _sums(tables)]
    return lines


def top_edges(tables: xr.Dataset, names: pd.Series) -> pd.DataFrame:
    """A pattern's strongest edges, by name."""
    rows, cols = (names.loc[tables[f"top_edge_{end}"].values].values for end in ("row", "col"))
    return pd.DataFrame({"from": rows, "to": cols, "score": tables["top_edge_score"].values})


def _sums(tables: xr.Dataset) -> str:
    """Each pair of groups once, the largest sums first."""
    rows, cols = np.triu_indices(tables.sizes["row_group"])
    groups = tables["row_group"].values
    sums = pd.DataFrame({"group": groups[rows], "with": groups[cols]})
    for name in ("sum", "mean"):
        sums[name] = tables[f"group_{name}"].values[rows, cols]
    return table(sums.sort_values("sum", key=abs, ascending=False).head(_MOST_GROUPS))
