"""An interpretation's finding and methods, for the page."""

import xarray as xr

from jointembed import schema
from jointembed.analyses.embed import prose as embedding
from jointembed.analyses.inference.prose import leaders
from jointembed.analyses.interpret.summary import effect_heading, outliers, volume_outliers
from jointembed.formats.account import count
from jointembed.reports.parts import Finding
from jointembed.reports.wording import in_words


def finding(result: xr.Dataset) -> Finding:
    if "component" not in result.dims:
        heading = effect_heading(result)
        answer = f"The {heading[0].lower()}{heading[1:]} is largest at {leaders(result)}."
        caveat = "This is no test: it means little unless the regression found an effect."
        return Finding(answer, [caveat, *_stability(result)])
    first = result.isel(component=0)
    answer = f"Component {first['component'].item()} is led by {leaders(first)}."
    evidence = _stability(result)
    if "icc" in result:
        evidence.append(
            f"Between repeated scans, the loadings' ICC runs from {float(result['icc'].min()):.2f} "
            f"to {float(result['icc'].max()):.2f}, and discriminability is "
            f"{float(result['discriminability']):.2f}, where chance is 0.5."
        )
    odd, by_volume = outliers(result), volume_outliers(result)
    named = f"Outliers by residual: {in_words(odd['graph'])}."
    evidence.append(named if len(odd) else "No graph is an outlier by its residual.")
    if len(by_volume):
        evidence.append(f"Outliers by volume: {in_words(by_volume['graph'])}.")
    return Finding(answer, evidence)


def methods(result: xr.Dataset) -> list[str]:
    lines = [embedding.method(result)]
    if "component" in result.dims:
        lines.append("Graphs were flagged where a robust z-score of the log residual passed ±3.5.")
    elif "pattern" in result.attrs:
        lines.append(
            f"The effect of {result.attrs['target']} was located by the forward pattern: the "
            "components, weighted by their loadings' slopes on it."
        )
    if "stability" in result:
        refits = count(len(result["resampled_cosine"]), "bootstrap sample")
        lines.append(f"Stability was the mean cosine with the refits on {refits}.")
    if "icc" in result:
        group = schema.settings(result)["group"]
        lines.append(f"Reliability over scans of one {group} was each loading's one-way ICC.")
    return lines


def _stability(result: xr.Dataset) -> list[str]:
    if "stability" not in result:
        return ["Stability was not measured."]
    values, refits = result["stability"], count(len(result["resampled_cosine"]), "refit")
    spread = f"is {float(values.min()):.2f}"
    if values.size > 1:
        least = result["component"].values[values.values.argmin()]
        spread = (
            f"runs from {float(values.min()):.2f} (component {least}) to {float(values.max()):.2f}"
        )
    return [
        f"Over {refits} on resampled graphs, stability {spread}; 1 is unchanged, and even noise "
        "scores well above 0."
    ]
