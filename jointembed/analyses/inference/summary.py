"""Lines that the accounts of regressions, classifications and interpretations share."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.errors import listing
from jointembed.graphs.space import square_space

LEVEL = 0.05
_MOST_ROWS = 20
_MOST_GROUPS = 12


def graphs_used(result: xr.Dataset) -> list[str]:
    group = schema.settings(result)["group"]
    dropped = json.loads(result.attrs["dropped"])
    used = int(result["n_obs"])
    line = f"Used {used:,} of {used + sum(map(len, dropped.values())):,} graphs"
    if group:
        line += f", from {int(result['n_subjects']):,} subjects by {group}"
    if blocks := schema.settings(result).get("blocks"):
        line += f", in {blocks:,} blocks of consecutive ones"
    return [
        line,
        *(f"Dropped {len(ids):,} with {why}: {listing(ids, 5)}" for why, ids in dropped.items()),
    ]


def validation(result: xr.Dataset) -> str:
    how = "refitting the embedding in each" if result.attrs.get("refitted") else "without refitting"
    how = how if is_of_fit(result) else "with everything learnt inside each"
    return f"Cross-validated in {int(result['fold'].max()):,} folds, {how}"


def is_of_fit(result: xr.Dataset) -> bool:
    return "embedding_settings" in result.attrs


def adjusted_for(result: xr.Dataset) -> str:
    settings = schema.settings(result)
    names = [*settings.get("adjust", ()), settings.get("strata")]
    return ", ".join(dict.fromkeys(filter(None, names)))


def verdict(result: xr.Dataset, p_value: float, score: str, name: str) -> str:
    """One sentence: whether the graphs predict the target, how well, and how sure that is."""
    target, adjusted = schema.settings(result)["target"], adjusted_for(result)
    figures = f"held-out {name} {with_interval(result, score)}"
    if adjusted:
        figures += f", against {float(result[f'covariates_{score}']):.3f} without the graphs"
        target += f" beyond {adjusted}"
    if np.isnan(p_value):
        return f"Predicting {target} from the graphs gives a {figures}; this was not tested."
    if p_value > LEVEL:
        return f"The graphs were not shown to predict {target} (p = {p_value:.2g}): {figures}."
    return f"The graphs carry information on {target} (p = {p_value:.2g}): {figures}."


def with_interval(result: xr.Dataset, name: str) -> str:
    if name not in result:
        return "-"
    bounds = result.get(f"{name}_interval")
    interval = "" if bounds is None else " [{:.3f}, {:.3f}]".format(*bounds.values)
    return f"{float(result[name]):.3f}{interval}"


def comparison(result: xr.Dataset, own: str, scores: dict[str, str]) -> pd.DataFrame:
    """A row for the model `own` and for each baseline, with a column for each of the `scores`."""
    models = {own: "", "plain ridge": "plain_ridge_", "total weight": "total_weight_"}
    if adjusted_for(result):
        models = {f"covariates + {name}": prefix for name, prefix in models.items()}
        models["covariates alone"] = "covariates_"
    cells = {
        model: [with_interval(result, prefix + name) for name in scores.values()]
        for model, prefix in models.items()
        if any(prefix + name in result for name in scores.values())
    }
    return pd.DataFrame.from_dict(cells, orient="index", columns=list(scores))


def table(rows: pd.DataFrame, index: bool = False, most: int | None = _MOST_ROWS) -> str:
    return rows.to_string(index=index, max_rows=most, float_format="{:.4g}".format, na_rep="-")


def pattern(tables: xr.Dataset, names: pd.Series) -> list[str]:
    """The top vertices and edges and the group sums of one component, or of an effect."""
    sides = []
    for role, stem in scored_sides(tables).items():
        leaders = names.loc[tables[f"top_{stem}"].values].to_numpy()
        sides.append(pd.DataFrame({role: leaders, "score": tables[f"top_{stem}_score"].values}))
    vertices = pd.concat(sides, axis=1)
    edges = top_edges(tables, names).rename(columns={"from": "edge from"})
    lines = [table(vertices, most=None), "", table(edges, most=None)]
    return lines + group_sums(tables)


def scored_sides(tables: xr.Dataset) -> dict[str, str]:
    """The stems of the variables that score vertices, by the role in which they do."""
    if "target_vertex_score" in tables.data_vars:
        return {"source": "vertex", "target": "target_vertex"}
    return {"vertex": "vertex"}


def group_sums(tables: xr.Dataset) -> list[str]:
    if "group_sum" not in tables:
        return []
    heading = f"Sums within and between groups by {tables.attrs['by']}{contrast(tables)}:"
    return ["", heading, _sums(tables)]


def contrast(tables: xr.Dataset) -> str:
    """What an association's group sums compare. Of many classes, they are about only one."""
    return f" ({tables['contrast'].item()})" if "contrast" in tables.data_vars else ""


def top_edges(tables: xr.Dataset, names: pd.Series) -> pd.DataFrame:
    """A pattern's strongest edges, by name."""
    rows, cols = (names.loc[tables[f"top_edge_{end}"].values].values for end in ("row", "col"))
    return pd.DataFrame({"from": rows, "to": cols, "score": tables["top_edge_score"].values})


def _sums(tables: xr.Dataset) -> str:
    """Each pair of groups once, or once in each direction, the largest sums first."""
    groups, directed = tables["row_group"].values, bool(tables.attrs.get("directed"))
    rows, cols = square_space(len(groups), directed).all_ends()
    one, other = ("from", "to") if directed else ("group", "with")
    sums = pd.DataFrame({one: groups[rows], other: groups[cols]})
    for name in ("sum", "mean"):
        sums[name] = tables[f"group_{name}"].values[rows, cols]
    return table(sums.sort_values("sum", key=abs, ascending=False).head(_MOST_GROUPS))
