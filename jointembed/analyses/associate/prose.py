"""An association's findings and methods, for the page."""

import xarray as xr

from jointembed import schema
from jointembed.analyses.associate import summary
from jointembed.analyses.inference import prose as inference
from jointembed.analyses.inference.summary import LEVEL
from jointembed.reports import wording
from jointembed.reports.parts import Finding
from jointembed.reports.wording import in_words


def finding(one: xr.Dataset) -> Finding:
    """Of one target. Places are named only if it was found, and only by significant tests."""
    settings, target = schema.settings(one), one["target"].item() + inference.beyond(one)
    sure = wording.p_value(float(one["p_value"]), settings["permutations"])
    if (count := len(set(settings["target"]))) > 1:
        sure += f"; {wording.p_value(float(one['family_p_value']))} over all {count} targets"
    tested = f"Five permutation tests looked at all pairs of vertices in {inference.sample(one)}"
    if not summary.is_found(one):
        evidence = [f"{tested}.", "A weak effect may still be there."]
        return Finding(f"No association with {target} was found ({sure}).", evidence)
    tests = summary.significant(one)
    evidence = [f"{tested}; {len(tests) or 'none'} had p ≤ {LEVEL} alone."]
    evidence += [sentence(one) for test, sentence in _PLACES.items() if test in tests]
    if {"vertex", "edge"} & set(tests):
        evidence.append("Effects that were picked for being large overstate their size.")
    return Finding(f"The graphs are associated with {target} ({sure}).", [*evidence, _total(one)])


def methods(result: xr.Dataset) -> list[str]:
    settings = schema.settings(result)
    targets = list(dict.fromkeys(settings["target"]))
    sentences = [
        f"Association with {in_words(targets, 20)} was tested in {inference.sample(result)}, on "
        f"{wording.transforms(settings['weights'])}, by five statistics of the standardised "
        "effects on all pairs of vertices: the leading eigenvalue after whitening, the strongest "
        "vertex, the strongest edge, the largest connected cluster beyond a threshold equivalent "
        "to |z| = 3 (as in the network-based statistic), and the total.",
        *inference.design(result, settings["permutations"]),
    ]
    correction = (
        "The tests were combined by their smallest p-value, which was itself tested on the same "
        "permutations; vertices, edges and clusters got family-wise p-values from the largest of "
        "their kind in each."
    )
    correction += " The combined p-values were also corrected over the targets." * (
        len(targets) > 1
    )
    return [" ".join(sentences), correction]


def contrast_of(one: xr.Dataset, contrast: str) -> str:
    """Classes that are only codes need their target's name, as in "Sex 1 minus 0"."""
    return f"{one['target'].item()} {contrast}" if contrast[:1].isdigit() else contrast


def _effect(one: xr.Dataset, value: xr.DataArray, contrast: xr.DataArray) -> str:
    unit = wording.weight_unit(schema.settings(one)["weights"])
    return f"{float(value):+.3g} in {unit}, {contrast_of(one, contrast.item())}"


def _vertices(one: xr.Dataset) -> str:
    count = int((one["vertex_p_value"] <= LEVEL).sum())
    order = summary.largest(one, "vertex_statistic")[: max(count, 1)]
    names = summary.vertex_labels(one, wording.vertex_names(one)).iloc[order]
    first = one.isel(vertex=order[0])
    effect = _effect(one, first["vertex_effect"], first["vertex_contrast"])
    which = "One vertex stands out" if count == 1 else f"{count:,} vertices stand out"
    return (
        f"{which} from the rest: {in_words(names, 3)}. Summed over the pairs of {names.iloc[0]}, "
        f"the effect is {effect} (family-wise {wording.p_value(float(first['vertex_p_value']))})."
    )


def _edges(one: xr.Dataset) -> str:
    count, first = int((one["edge_p_value"] <= LEVEL).sum()), one.isel(edge_rank=0)
    ends = wording.vertex_names(one).loc[[first["edge_row"].item(), first["edge_col"].item()]]
    link = " → " if one.attrs.get("directed") else " – "
    which = "One edge is significant:" if count == 1 else f"{count:,} edges are significant, led by"
    effect = _effect(one, first["edge_effect"], first["edge_contrast"])
    sure = wording.p_value(float(first["edge_p_value"]))
    return f"{which} {link.join(ends)} ({effect}; family-wise {sure})."


def _cluster(one: xr.Dataset) -> str:
    sure = wording.p_value(float(one["cluster_p_value"][0]))
    return f"An effect lies {summary.in_cluster(one)} ({sure})."


def _component(one: xr.Dataset) -> str:
    sides = (one[name].values for name in summary.component_sides(one).values())
    leaders = wording.leaders(wording.vertex_names(one), sides)
    sure = wording.p_value(float(one["test_p_value"].sel(test="component")))
    return f"A set of pairs changes together, led by {leaders} ({sure})."


def _total(one: xr.Dataset) -> str:
    """The baseline: whether a graph's overall weight would have told as much."""
    p_value = float(one["test_p_value"].sel(test="total"))
    if summary.total_counts_edges(one):
        total = f"The total of the {wording.transforms(schema.settings(one)['weights'])}"
        verdict = "was not shown to change" if p_value > LEVEL else "changes"
        return (
            f"{total}, which follows the number of edges, {verdict} ({wording.p_value(p_value)})."
        )
    if p_value > LEVEL:
        return f"The weights overall were not shown to change ({wording.p_value(p_value)})."
    return f"The weights overall change ({wording.p_value(p_value)})."


_PLACES = {"vertex": _vertices, "edge": _edges, "component": _component, "cluster": _cluster}
