"""What an interpretation says: where a fit's components, or a regression's effect, are large."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed.narration import embedding_sentence
from jointembed.analyses.inference import pattern_narration
from jointembed.english import count, in_words
from jointembed.reports.section import Finding, Picture, Section, Table

# More name more graphs, and make a longer sentence. The page has a table of all of them.
_MOST_NAMED_OUTLIERS = 8


def narrate(result: xr.Dataset) -> Section:
    if "component" in result.dims:
        return _narrate_components(result)
    return _narrate_effect(result)


# A regression's effect


def _narrate_effect(result: xr.Dataset) -> Section:
    """The section for the interpretation of a regression, as against that of a fit."""
    target = result.attrs["target"]
    methods = [embedding_sentence(result)]
    if result.attrs["pattern"] == "forward":
        pattern = f"forward pattern of {target}"
        methods.append(
            f"The effect of {target} was located by the forward pattern: the components, weighted "
            "by their loadings' slopes on it."
        )
    else:
        pattern = f"fitted effect on {target}"

    finding = Finding(
        f"The {pattern} is largest at {pattern_narration.leaders(result)}.",
        [_stability_sentence(result)],
        caveats=["This is no test: it means little unless the regression found an effect."],
    )
    top = pattern_narration.top_table(result, "Top vertices and edges of the pattern")
    section = Section(
        f"Interpretation of the effect on {target}",
        pattern[0].upper() + pattern[1:],
        findings=[finding],
        tables=[top, *pattern_narration.group_tables(result)],
        short_table=top.shortened(),
        methods=methods + _stability_methods(result),
        details=lambda page: _effect_details(result),
    )
    if _has_stability(result):
        section.key_numbers["stability"] = float(result["stability"])
    return section


def _effect_details(result: xr.Dataset) -> Iterator[Picture]:
    yield from _stability_pictures(result)
    yield from pattern_narration.effect_pictures(result)


# A fit's components


def _narrate_components(result: xr.Dataset) -> Section:
    tables = _component_tables(result)
    return Section(
        "Interpretation",
        f"Interpretation of {count(result.sizes['component'], 'component')}",
        findings=[_components_finding(result)],
        tables=tables,
        short_table=tables[0].shortened(),
        key_numbers=_components_key_numbers(result),
        methods=_components_methods(result),
        details=lambda page: _components_details(result),
    )


def _has_reliability(result: xr.Dataset) -> bool:
    return "icc" in result.data_vars


def _components_finding(result: xr.Dataset) -> Finding:
    first = result.isel(component=0)
    answer = f"Component {first['component'].item()} is led by {pattern_narration.leaders(first)}."
    evidence = [_stability_sentence(result)]
    if _has_reliability(result):
        evidence.append(_reliability_sentence(result))
    evidence.append(_outliers_sentence(result, _residual_outliers(result), "residual"))
    by_volume = _volume_outliers(result)
    if len(by_volume):
        evidence.append(_outliers_sentence(result, by_volume, "volume"))
    return Finding(answer, evidence)


def _reliability_sentence(result: xr.Dataset) -> str:
    lowest = float(result["icc"].min())
    highest = float(result["icc"].max())
    if result.sizes["component"] == 1:
        icc = f"is {lowest:.2f}"
    else:
        icc = f"runs from {lowest:.2f} to {highest:.2f}"
    return (
        f"Between repeated scans, the loadings' ICC {icc}, and discriminability is "
        f"{float(result['discriminability']):.3f}, where chance is 0.5."
    )


def _residual_outliers(result: xr.Dataset) -> pd.DataFrame:
    return _flagged(result["outlier"], result["outlier_score"])


def _volume_outliers(result: xr.Dataset) -> pd.DataFrame:
    if "volume_outlier" not in result.data_vars:
        return pd.DataFrame()
    return _flagged(result["volume_outlier"], result["volume_score"])


def _flagged(flags: xr.DataArray, z_scores: xr.DataArray) -> pd.DataFrame:
    """The flagged graphs and their z-scores, with the worst first."""
    ids = [str(graph) for graph in flags["graph"].values]
    table = pd.DataFrame({"graph": ids, "z": z_scores.values})
    return table[flags.values].sort_values("z", key=abs, ascending=False)


def _outliers_sentence(result: xr.Dataset, outliers: pd.DataFrame, measure: str) -> str:
    graphs = count(result.sizes["graph"], "graph")
    if outliers.empty:
        return f"None of {graphs} is an outlier by {measure}."
    named = [f"{graph} (z = {z:.1f})" for graph, z in outliers.itertuples(index=False)]
    verdict = "is an outlier" if len(outliers) == 1 else "are outliers"
    return (
        f"Of {graphs}, {len(outliers):,} {verdict} by {measure}: "
        f"{in_words(named, _MOST_NAMED_OUTLIERS)}."
    )


def _component_tables(result: xr.Dataset) -> list[Table]:
    tables = _repeatability_tables(result)
    for number in result["component"].values:
        heading = f"Top vertices and edges of component {number}"
        tables.append(pattern_narration.top_table(result.sel(component=number), heading))
    return tables + pattern_narration.group_tables(result)


def _repeatability_tables(result: xr.Dataset) -> list[Table]:
    """Each component's stability and reliability, if either was measured."""
    frame = pd.DataFrame({"component": result["component"].values})
    captions = []
    if _has_stability(result):
        frame["stability"] = result["stability"].values
        frame["lowest cosine"] = result["resampled_cosine"].min("resample").values
        captions.append("Stability is the mean cosine with a refit.")
    if _has_reliability(result):
        frame["ICC"] = result["icc"].values
        captions.append("The ICC is the share of a loading's variance that lies between subjects.")
    if not captions:
        return []
    return [Table(frame, "How repeatable each is", " ".join(captions), terminal_rows=None)]


def _components_key_numbers(result: xr.Dataset) -> dict[str, float]:
    numbers = {}
    if _has_stability(result):
        numbers["lowest stability"] = float(result["stability"].min())
    numbers["outlying graphs"] = len(_residual_outliers(result))
    if _has_reliability(result):
        numbers["discriminability"] = float(result["discriminability"])
    return numbers


def _components_methods(result: xr.Dataset) -> list[str]:
    methods = [
        embedding_sentence(result),
        "Graphs were flagged where a robust z-score of the log residual passed ±3.5.",
        *_stability_methods(result),
    ]
    if _has_reliability(result):
        group = schema.settings(result)["group"]
        methods.append(f"Reliability over scans of one {group} was each loading's one-way ICC.")
    return methods


def _components_details(result: xr.Dataset) -> Iterator[Picture | Table]:
    from jointembed.analyses.interpret import figures  # matplotlib is slow to import

    yield Picture(figures.plot_top_vertices(result), "Top vertices")
    yield from pattern_narration.group_pictures(result)
    yield from _stability_pictures(result)
    by_residual = _residual_outliers(result)
    if len(by_residual):
        caption = "By a robust z-score of the residual, among graphs of like size."
        yield Table(by_residual, "Outlying graphs", caption)
    by_volume = _volume_outliers(result)
    if len(by_volume):
        yield Table(by_volume, "Unusual volume", "By a robust z-score of its log.")


# Stability, which both have


def _has_stability(result: xr.Dataset) -> bool:
    return "stability" in result.data_vars


def _stability_sentence(result: xr.Dataset) -> str:
    if not _has_stability(result):
        return "Stability was not measured."
    stability = result["stability"].values
    if stability.size == 1:
        lowest_cosine = float(result["resampled_cosine"].min())
        spread = f"is {stability.item():.3f} (the lowest cosine is {lowest_cosine:.3f})"
    else:
        weakest = result["component"].values[stability.argmin()]
        spread = f"runs from {stability.min():.3f} (component {weakest}) to {stability.max():.3f}"
    return (
        f"Over {count(result.sizes['resample'], 'refit')} on resampled graphs, stability {spread}; "
        "1 is unchanged, and even noise scores well above 0."
    )


def _stability_methods(result: xr.Dataset) -> list[str]:
    if not _has_stability(result):
        return []
    samples = count(result.sizes["resample"], "bootstrap sample")
    return [f"Stability was the mean cosine with the refits on {samples}."]


def _stability_pictures(result: xr.Dataset) -> Iterator[Picture]:
    from jointembed.analyses.interpret import figures  # matplotlib is slow to import

    if _has_stability(result):
        caption = "A point is a refit on resampled graphs, and a line their mean. 1 is unchanged."
        yield Picture(figures.plot_stability(result), "Stability", caption)
