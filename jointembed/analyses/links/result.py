"""From what the workers recorded to the result's Dataset."""

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.links import chance, standings
from jointembed.analyses.links.evaluation.recording import RecordLayout, Records
from jointembed.analyses.links.metrics import PooledCounts
from jointembed.analyses.links.plan import LinkPlan
from jointembed.analyses.links.variables import METRICS
from jointembed.formats import bins
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays

_SAMPLING_NOTE = "The least likely non-edges were sampled, and weighted to stand for all."


def of_splits(plan: LinkPlan, records: Records, non_edges_sampled: bool) -> xr.Dataset:
    result = _with_ids(_dataset(plan.layout, records.pop_repeats()), plan.graphs)
    note = _SAMPLING_NOTE if non_edges_sampled else ""
    return _finished(result, plan, plan.graphs, records.pooled, note)


def of_forecast(plan: LinkPlan, records: Records) -> xr.Dataset:
    """The last graph of the records is the next snapshot, which has only its top edges."""
    assert plan.settings.forecast
    predicted = plan.graphs.take(np.arange(-plan.settings.forecast, 0))
    result = _with_ids(_dataset(plan.layout, records.pop_repeats()), predicted)
    next_edges = {
        name.replace("top_", "next_"): result[name].isel(graph=-1)
        for name in map(str, result.data_vars)
        if name.startswith("top_")
    }
    result = result.isel(graph=slice(-1)).assign(next_edges)
    note = _SAMPLING_NOTE if plan.large_sparse else ""
    result = _finished(result, plan, predicted, records.pooled, note)
    next_bin = bins.next_bin(plan.graphs)
    next_id = "next" if next_bin is None else str(next_bin.index[0])
    return result.assign_attrs(next=next_id, period=plan.period)


def _dataset(layout: RecordLayout, repeats: list[Arrays]) -> xr.Dataset:
    """A metric is the mean of the repeats that gave one, and a reason stands where none did."""
    by_repeat = xr.Dataset()
    for variable in layout.outcomes:
        values = np.stack([arrays[variable.name] for arrays in repeats], axis=-1)
        by_repeat[variable.name] = (*variable.dim_names, "repeat"), values.astype(variable.dtype)
    metrics = [name for name in METRICS if name in by_repeat]

    result = by_repeat[metrics].to_dataarray().mean("repeat").to_dataset("variable")
    result["reason"] = by_repeat["reason"].isel(repeat=0).where(result["auroc"].isnull(), "")
    result = result.assign(by_repeat[["test_pairs", "test_edges", "ranked_edges"]].sum("repeat"))
    of_each_split = [*metrics, "reason"]
    if layout.chooses_ranks:
        result["chosen_rank"] = by_repeat["chosen_rank"].isel(repeat=0)
        of_each_split.append("chosen_rank")
    if len(repeats) > 1:
        for name in of_each_split:
            result[f"{name}_by_repeat"] = by_repeat[name]
        result = result.assign_coords(repeat=np.arange(len(repeats)) + 1)
    for variable in layout.details:
        result[variable.name] = variable.dim_names, repeats[0][variable.name]
    coords = {dim: values for dim, values in layout.coords.items() if dim in result.dims}
    result = result.assign_coords(coords)
    if layout.chooses_ranks and "dimension" in result.dims:  # there was room for any choice
        result = result.isel(dimension=slice(max(result["chosen_rank"].max().item(), 1)))
    return result


def _with_ids(result: xr.Dataset, graphs: Graphs) -> xr.Dataset:
    """With the ids and names of examples and vertices, in place of their positions."""
    ids = graphs.vertices.index.astype(str).to_numpy(object)
    names = schema.name_column(graphs.vertices)
    texts = {}
    if "example" in result.dims:
        result = result.assign_coords(example=graphs.ids[: result.sizes["example"]].to_numpy())
        for name in ("example_vertex", "example_col_vertex"):
            texts[name] = _looked_up(result[name], ids)
        if "block" in graphs.vertices:
            blocks = graphs.vertices["block"].astype(str).fillna("").to_numpy(object)
            texts["example_block"] = _looked_up(result["example_vertex"], blocks)
    if "top_score" in result:
        for end in ("top_source", "top_target"):
            texts[end] = _looked_up(result[end], ids)
            if names is not None:
                texts[f"{end}_name"] = _looked_up(result[end], names.to_numpy(object))
    return result.assign(texts)


def _looked_up(positions: xr.DataArray, texts: np.ndarray) -> xr.DataArray:
    """Each vertex's text. The position -1, a place for which no pair was left, gets ""."""
    return positions.copy(data=np.append(texts, "")[positions.values])


def _finished(
    result: xr.Dataset, plan: LinkPlan, graphs: Graphs, pooled: PooledCounts, sampling_note: str
) -> xr.Dataset:
    """With its attributes, the figures over all graphs, and the graphs' labels."""
    result.attrs = {
        "settings": plan.settings.model_dump_json(),
        "n_vertices": graphs.n_vertices,
        "threshold": plan.settings.threshold,
        "non_edges_sampled": bool(sampling_note),
        "note": sampling_note,
    }
    if graphs.space.bipartite:
        result.attrs["n_left_vertices"] = graphs.space.shape[0]
    if plan.left_out:
        result.attrs["left_out"] = plan.left_out
    result = result.assign(_pooled_metrics(result, plan.layout, pooled))
    result["pooled_p_value"] = chance.p_values(result)
    return graphs.label(result.assign(standings.differences(result)))


def _pooled_metrics(result: xr.Dataset, layout: RecordLayout, counts: PooledCounts) -> xr.Dataset:
    """The metrics of all graphs' tested pairs together, since a small graph has few."""
    pooled = result[["mrr", "hits_at_10"]].weighted(result["test_edges"]).mean("graph")
    for name in ("auroc", "average_precision"):
        pooled[name] = xr.full_like(pooled["mrr"], np.nan)
    for run in layout.runs:
        for name, value in counts.of_run(run.number).order_metrics().items():
            pooled[name].values[run.method_position, run.rank_position] = value
    pooled = pooled.where(result["auroc"].notnull().any("graph"))
    return pooled.rename({name: f"pooled_{name}" for name in pooled})
