"""From the arrays of a comparison to its Dataset."""

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.links import comparison, ranking
from jointembed.analyses.links.split import NON_EDGES_PER_EDGE
from jointembed.analyses.links.study import Study, Variables
from jointembed.formats.events import bins
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays

_SAMPLING_NOTE = (
    f"Non-edges were sampled, about {NON_EDGES_PER_EDGE} for each held-out edge. AUROC and recall "
    "estimate their values on all pairs; the other metrics describe only the sample."
)
_WEIGHTED_NOTE = "The least likely non-edges were sampled, and weighted to stand for all."


def of_splits(study: Study, repeats: list[Arrays], pool: ranking.Pool, sampled: bool) -> xr.Dataset:
    """`sampled` is whether only some non-edges were tested."""
    result = _named(_variables(study.variables, repeats), study.graphs)
    return _finished(result, study, study.graphs, pool, _SAMPLING_NOTE * sampled)


def of_forecast(study: Study, arrays: Arrays, pool: ranking.Pool) -> xr.Dataset:
    """The arrays' last graph is the next snapshot, which has only its top edges."""
    graphs = study.graphs.take(np.arange(1 - len(arrays["half_life"]), 0))
    result = _named(_variables(study.variables, [arrays]), graphs)
    if "decay" in study.settings.methods:
        result["half_life"] = "graph", arrays["half_life"]
    tops = (name for name in map(str, result) if name.startswith("top_"))
    ahead = {name.replace("top", "next", 1): result[name].isel(graph=-1) for name in tops}
    result = result.isel(graph=slice(-1)).assign(ahead)
    following = bins.next_bin(study.graphs)
    result = _finished(result, study, graphs, pool, _WEIGHTED_NOTE * study.sampled)
    return result.assign_attrs(next="next" if following is None else str(following.index[0]))


def _variables(variables: Variables, repeats: list[Arrays]) -> xr.Dataset:
    """Metrics are means over the repeats that gave one; a reason stands where none did."""
    each = xr.Dataset(
        {
            name: ((*variable.dims, "repeat"), np.stack([part[name] for part in repeats], axis=-1))
            for name, variable in variables.outcomes.items()
        }
    )
    each["reason"] = each["reason"].astype(object)
    result = each[list(variables.metrics)].to_dataarray().mean("repeat").to_dataset("variable")
    result["reason"] = each["reason"].isel(repeat=0).where(result["auroc"].isnull(), "")
    result = result.assign(each[["test_pairs", "test_edges", "ranked_edges"]].sum("repeat"))
    if len(repeats) > 1:
        result = result.assign({f"{k}_by_repeat": each[k] for k in (*variables.metrics, "reason")})
        result = result.assign_coords(repeat=np.arange(len(repeats)) + 1)
    result = result.assign({k: (v.dims, repeats[0][k]) for k, v in variables.details.items()})
    return result.assign_coords({k: v for k, v in variables.coords.items() if k in result.dims})


def _named(result: xr.Dataset, graphs: Graphs) -> xr.Dataset:
    """With the names of examples and vertices in place of their positions."""
    if "example" in result.dims:
        result = result.assign_coords(example=graphs.ids[: result.sizes["example"]].to_numpy())
        if "block" in graphs.vertices:
            shown = result["example_vertex"]
            blocks = graphs.vertices["block"].astype(str).fillna("").to_numpy(object)
            result["example_block"] = shown.copy(data=blocks[shown.values])

    def named(name: str, texts: np.ndarray) -> xr.DataArray:
        # The last text stands for -1: a place for which no absent pair was left.
        return result[name].copy(data=np.append(texts, "")[result[name].values])

    ends = [name for name in ("top_source", "top_target") if name in result]
    ids, labels = (
        graphs.vertices.index.astype(str).to_numpy(object),
        schema.name_column(graphs.vertices),
    )
    found = {name: named(name, ids) for name in (*ends, "example_vertex") if name in result}
    if labels is not None:
        found |= {f"{name}_name": named(name, labels.to_numpy(object)) for name in ends}
    return result.assign(found)


def _finished(
    result: xr.Dataset, study: Study, graphs: Graphs, pool: ranking.Pool, note: str
) -> xr.Dataset:
    result.attrs = {
        "settings": study.settings.model_dump_json(),
        "n_vertices": graphs.n_vertices,
        "threshold": study.settings.threshold,
        "non_edges_sampled": bool(note),
        "note": note,
    }
    result = result.assign(_pooled(result, study, pool)).assign(comparison.differences(result))
    return graphs.label(result)


def _pooled(result: xr.Dataset, study: Study, pool: ranking.Pool) -> xr.Dataset:
    """Figures of all graphs' tested pairs together, since a small graph has few."""
    pooled = result[["mrr", "hits_at_10"]].weighted(result["test_edges"]).mean("graph")
    found = {k: xr.full_like(pooled["mrr"], np.nan) for k in ("auroc", "average_precision")}
    for (row, column), counts in pool.counts().items():
        ranks = column if study.settings.has_rank(study.settings.methods[row]) else slice(None)
        for name, value in counts.order_metrics().items():
            found[name][row, ranks] = value
    pooled = pooled.assign(found).where(result["auroc"].notnull().any("graph"))
    return pooled.rename({name: f"pooled_{name}" for name in pooled})
