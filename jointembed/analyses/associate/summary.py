"""The account of an association, which begins with what was found."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import summary as inference
from jointembed.analyses.inference.summary import LEVEL
from jointembed.errors import listing

_LOOKS_FOR = {
    "component": "a set of vertices whose pairs change together",
    "vertex": "one vertex, all of whose pairs change",
    "edge": "a few strong pairs",
    "cluster": "a connected set of pairs",
    "total": "a change in all pairs",
}
_LOOKS_FOR_DIRECTED = {
    "component": "some sources whose pairs to some targets change",
    "vertex": "one vertex, all of whose pairs out, or in, change",
}
_NAMED = 3


def summary(result: xr.Dataset) -> str:
    targets = by_target(result)
    lines = [*map(finding, targets), "", *method(result)]
    for one in targets:
        lines += ["", f"{one['target'].item()}:", inference.table(tests(one))]
        for heading, rows in tables(one).items():
            lines += ["", f"{heading}:", inference.table(rows, most=None)]
        lines += inference.group_sums(one) if is_found(one) else []
    return "\n".join(lines)


def by_target(result: xr.Dataset) -> list[xr.Dataset]:
    """Each target's part of the result, the strongest finding first."""
    if "target" not in result.dims:
        return [result]
    return [result.isel(target=at) for at in np.argsort(result["p_value"].values, kind="stable")]


def is_found(one: xr.Dataset) -> bool:
    return float(one["family_p_value"]) <= LEVEL


def finding(one: xr.Dataset) -> str:
    """One sentence: what was found, where, and how sure. It draws on every significant test."""
    settings, adjusted = schema.settings(one), inference.adjusted_for(one)
    target = f"{one['target'].item()}" + (adjusted and f", adjusted for {adjusted},")
    sure = f"p = {float(one['p_value']):.2g}"
    if (count := len(set(settings["target"]))) > 1:
        sure += f", or {float(one['family_p_value']):.2g} over all {count} targets"
    if not is_found(one):
        return f"{target} was not found in the graphs ({sure}); a weak effect may still be there."
    places = [_PLACES[test](one) for test in significant(one)]
    if not places:
        return f"{target} shows in the graphs ({sure}), though no one test can say where."
    return f"{target} shows in the graphs ({sure}): {'; '.join(places)}."


def method(result: xr.Dataset) -> list[str]:
    settings = schema.settings(result)
    return [
        f"Association on {settings['weights']} weights, by {settings['permutations']:,} shuffles",
        *inference.graphs_used(result),
    ]


def tests(one: xr.Dataset) -> pd.DataFrame:
    names = one["test"].values
    columns = {"statistic": one["test_statistic"].values, "p": one["test_p_value"].values}
    words = _LOOKS_FOR | (_LOOKS_FOR_DIRECTED if one.attrs.get("directed") else {})
    return pd.DataFrame({"test": names, "looks for": [words[k] for k in names], **columns})


def tables(one: xr.Dataset) -> dict[str, pd.DataFrame]:
    """By heading: the table of each test that is significant, if the target was found."""
    settings, names = schema.settings(one), schema.vertex_names(one)
    top, several = settings["top"], "minus the rest" in one["contrast"].item()
    units = f"effects in {settings['weights']} weight" + f", {one['contrast'].item()}" * (
        not several
    )

    def rows(stem: str, order: np.ndarray, labels: dict[str, np.ndarray]) -> pd.DataFrame:
        own = ["statistic", "effect", *["contrast"] * several, "p_value"]
        columns = labels | {name: one[f"{stem}_{name}"].values for name in own}
        return pd.DataFrame(columns).iloc[order[:top]].rename(columns={"p_value": "p"})

    ends = {k: names.loc[one[f"edge_{end}"].values].values for k, end in _ENDS.items()}
    entries = [
        pd.DataFrame({role: names.values, "entry": one[name].values}).iloc[largest(one, name)]
        for role, name in component_sides(one).items()
    ]
    entries = pd.concat([side.reset_index(drop=True) for side in entries], axis=1)
    vertices = {"vertex": names.to_numpy()}
    if "vertex_direction" in one:
        vertices["pairs"] = one["vertex_direction"].values
    sizes = {name: one[f"cluster_{name}"].values for name in ("edges", "vertices", "effect")}
    clusters = pd.DataFrame({**sizes, "p": one["cluster_p_value"].values})
    found = {
        "component": ("Largest entries of the component", entries),
        "vertex": (
            f"Vertices, with family-wise p ({units}, summed over the vertex's pairs)",
            rows("vertex", largest(one, "vertex_statistic"), vertices),
        ),
        "edge": (
            f"Edges, with family-wise p ({units})",
            rows("edge", np.arange(one.sizes["edge_rank"]), ends),
        ),
        "cluster": (
            "Clusters, with family-wise p and the mean size of their edges' effects",
            clusters[clusters["p"] <= LEVEL],
        ),
    }
    shown = [found[test] for test in significant(one) if test in found and is_found(one)]
    return {heading: table.head(top) for heading, table in shown}


def component_sides(one: xr.Dataset) -> dict[str, str]:
    """The supervised component's variables, by what their entries are of."""
    if "target_component" in one.data_vars:
        return {"source": "component", "target": "target_component"}
    return {"vertex": "component"}


def vertex_labels(one: xr.Dataset, names: pd.Series | None = None) -> pd.Series:
    """Each vertex's name, with the direction that the vertex test speaks of."""
    names = schema.vertex_names(one) if names is None else names
    return (
        names + " (" + one["vertex_direction"].values + ")" if "vertex_direction" in one else names
    )


def significant(one: xr.Dataset) -> list[str]:
    return [str(test) for test in one["test"].values[one["test_p_value"].values <= LEVEL]]


def largest(one: xr.Dataset, name: str) -> np.ndarray:
    return np.argsort(-np.abs(one[name].values), kind="stable")


def _in_component(one: xr.Dataset) -> str:
    names, sides = schema.vertex_names(one), component_sides(one).values()
    leaders = (listing(names.iloc[largest(one, side)[:_NAMED]]) for side in sides)
    return f"in a component led by {' → '.join(leaders)}"


def _at_vertices(one: xr.Dataset) -> str:
    count = int((one["vertex_p_value"] <= LEVEL).sum())
    names = vertex_labels(one).iloc[largest(one, "vertex_statistic")[:count]]
    return f"at {'vertex' if count == 1 else 'the vertices'} {listing(names, _NAMED)}"


def _in_edges(one: xr.Dataset) -> str:
    count, names = int((one["edge_p_value"] <= LEVEL).sum()), schema.vertex_names(one)
    link = " → " if one.attrs.get("directed") else " – "
    first = link.join(names.loc[one[f"edge_{end}"].values[0]] for end in _ENDS.values())
    return f"in the edge {first}" + f" and {count - 1:,} more" * (count > 1)


def in_cluster(one: xr.Dataset) -> str:
    edges, vertices = (int(one[f"cluster_{name}"][0]) for name in ("edges", "vertices"))
    among = "all " * (vertices == one.sizes["vertex"]) + f"{vertices:,} vertices"
    return f"in a cluster of {edges:,} edge{'s' * (edges > 1)} among {among}"


def total_counts_edges(one: xr.Dataset) -> bool:
    """Ranks, like ones, add up to a multiple of the number of edges, however heavy those are."""
    return schema.settings(one)["weights"] in ("rank", "binary")


def _in_total(one: xr.Dataset) -> str:
    return "in the number of edges" if total_counts_edges(one) else "in the weights overall"


_ENDS = {"from": "row", "to": "col"}
_PLACES = {
    "component": _in_component,
    "vertex": _at_vertices,
    "edge": _in_edges,
    "cluster": in_cluster,
    "total": _in_total,
}
