"""The arrays of a comparison as a labelled dataset."""

import numpy as np
import xarray as xr

from jointembed.checkpoint import Arrays
from jointembed.links.layout import METRICS, OUTCOMES
from jointembed.links.split import NON_EDGES_PER_EDGE
from jointembed.links.study import Study

SAMPLING_NOTE = (
    f"Non-edges were sampled, about {NON_EDGES_PER_EDGE} for each held-out edge. AUROC and recall "
    "estimate their values on all pairs; the other metrics describe only the sample."
)


def assemble(study: Study, repeats: list[Arrays]) -> xr.Dataset:
    layout, graphs = study.layout, study.graphs
    result = _outcomes(repeats)
    details = {name: (variable.dims, repeats[0][name]) for name, variable in layout.details.items()}
    result = result.assign(details)
    result = result.assign_coords({k: v for k, v in layout.coords.items() if k in result.dims})
    if "example" in result.dims:
        result = result.assign_coords(example=graphs.ids[: result.sizes["example"]].to_numpy())
        if "block" in graphs.vertices:
            shown = result["example_vertex"]
            blocks = graphs.vertices["block"].astype(str).fillna("").to_numpy(object)
            result["example_block"] = shown.copy(data=blocks[shown.values])
    # The last name stands for -1: a place for which no absent pair was left.
    names = np.append(graphs.vertices.index.astype(str).to_numpy(object), "")
    for name in {"top_source", "top_target", "example_vertex"}.intersection(result):
        result[name] = result[name].copy(data=names[result[name].values])
    result.attrs = {
        "settings": study.settings.model_dump_json(),
        "n_vertices": graphs.n_vertices,
        "threshold": study.settings.threshold,
        "non_edges_sampled": study.sampled,
        "note": SAMPLING_NOTE if study.sampled else "",
    }
    return graphs.label(result)


def _outcomes(repeats: list[Arrays]) -> xr.Dataset:
    """Metrics are means over the repeats that gave one; a reason stands where none did."""
    each = xr.Dataset(
        {
            name: ((*variable.dims, "repeat"), np.stack([part[name] for part in repeats], axis=-1))
            for name, variable in OUTCOMES.items()
        }
    )
    each["reason"] = each["reason"].astype(object)
    scored = each["auroc"].count("repeat")
    result = each[list(METRICS)].sum("repeat") / scored.where(scored > 0)
    result["reason"] = each["reason"].isel(repeat=0).where(scored == 0, "")
    result = result.assign(each[["test_pairs", "test_edges"]].sum("repeat"))
    if len(repeats) > 1:
        result = result.assign({f"{k}_by_repeat": each[k] for k in (*METRICS, "reason")})
        result = result.assign_coords(repeat=np.arange(len(repeats)) + 1)
    return result
