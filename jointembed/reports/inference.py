"""Regressions, classifications and interpretations."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jointembed.reports import patterns, style
from jointembed.reports.parts import Picture, Section, Table
from jointembed.summaries.inference import graphs_used, validation

_MOST_TERMS = 30
_MOST_NAMED_CLASSES = 25
_MOST_COUNTED_CLASSES = 12
_REGRESSION_FIGURES = {
    "R²": "r_squared",
    "cross-validated R²": "cv_r_squared",
    "F": "f_statistic",
    "p": "p_value",
    "permutation p": "permutation_p_value",
    "cross-validated R² of total weight": "total_weight_cv_r_squared",
}
_CLASSIFICATION_FIGURES = {
    "cross-validated accuracy": "accuracy",
    "permutation p": "p_value",
    "from total weight alone": "total_weight_accuracy",
    "from the largest class": "majority_accuracy",
}
_TERM_COLUMNS = {
    "term": "term",
    "coefficient": "coefficient",
    "std. error": "standard_error",
    "t": "t_statistic",
    "p": "term_p_value",
}


def plot_regression(regression: xr.Dataset) -> Figure:
    """Cross-validated predictions against the target, and each term's t statistic."""
    style.require(regression, "coefficient", "regress")
    figure, (left, right) = style.panels(2, height=3.4)
    drawn = regression.isel(graph=style.thinned(regression.sizes["graph"]))
    observed, target = drawn["observed"].values, style.label(_settings(regression)["target"])
    left.axline((observed.mean(),) * 2, slope=1, color=style.GREY, linewidth=1)
    left.scatter(observed, drawn["predicted"], color=style.COLORS[0], **style.dots(len(observed)))
    left.set(xlabel=f"observed {target}", ylabel="predicted while held out")

    terms = regression.isel(term=slice(1, None))
    largest = np.argsort(-np.abs(terms["t_statistic"].values))[:_MOST_TERMS]
    terms = terms.isel(term=np.sort(largest))
    colors = np.where(terms["term_p_value"] < 0.05, style.COLORS[1], style.GREY)
    right.barh(
        range(len(colors)), np.nan_to_num(terms["t_statistic"], posinf=0, neginf=0), color=colors
    )
    right.set_yticks(range(len(colors)), [style.label(term) for term in terms["term"].values])
    right.set(xlabel="t statistic", ylim=(len(colors) - 0.4, -0.6))
    return figure


def plot_confusion(classification: xr.Dataset) -> Figure:
    """How many graphs of each class were put in each class while held out."""
    style.require(classification, "confusion", "classify")
    counts, names = classification["confusion"].values, classification["observed_class"].values
    figure, [ax] = style.panels(height=3.9)
    image = style.heatmap(ax, counts, signed=False)
    ax.set(xlabel="predicted", ylabel="observed")
    if len(names) <= _MOST_NAMED_CLASSES:
        style.name_ticks(ax, names)
        ax.set_yticks(range(len(names)), [style.label(name, 16) for name in names])
    if len(names) > _MOST_COUNTED_CLASSES:
        style.color_bar(figure, image, ax, "graphs")
        return figure
    for (row, col), count in np.ndenumerate(counts):
        ink = "white" if count > counts.max() / 2 else "black"
        size = 9 if len(names) <= 5 else 6
        ax.text(col, row, f"{count:,}", ha="center", va="center", color=ink, fontsize=size)
    return figure


def plot_stability(interpretation: xr.Dataset) -> Figure:
    """The cosine between each component, or an effect, and its match in each resample."""
    style.require(interpretation, "resampled_cosine", "interpret with resamples")
    cosines = interpretation["resampled_cosine"].values
    cosines = cosines.reshape(len(cosines), -1)
    numbers = np.arange(cosines.shape[1]) + 1
    figure, [ax] = style.panels()
    at = numbers + np.random.default_rng(0).uniform(-0.2, 0.2, cosines.shape)
    ax.scatter(at, cosines, color=style.COLORS[0], **style.dots(cosines.size))
    ax.hlines(cosines.mean(axis=0), numbers - 0.35, numbers + 0.35, color=style.COLORS[1])
    ax.set(
        ylabel="cosine", ylim=(min(0, cosines.min()) - 0.03, 1.03), xlim=(0.4, numbers[-1] + 0.6)
    )
    if "component" in interpretation.dims:
        ax.set_xlabel("component")
        style.whole_ticks(ax)
    else:
        ax.set_xticks([1], ["fitted effect"])
    return figure


def regression_section(result: xr.Dataset) -> Section:
    made = _prediction("Regression", result, _REGRESSION_FIGURES)
    if adjusted := ", ".join(_settings(result)["adjust"]):
        made.lines.append(f"Adjusted for {adjusted}: F and p test what the embedding adds")
    terms = pd.DataFrame({heading: result[name].values for heading, name in _TERM_COLUMNS.items()})
    caption = "Orange terms have p < 0.05, with no correction for their number."
    made.parts += [Picture(plot_regression(result), "Predictions and terms", caption)]
    made.parts += [Table(terms, "Coefficients")]
    if "components" in result:
        caption = f"Σ β h hᵀ. {patterns.matrix_caption(result)}"
        made.parts += [Picture(patterns.plot_effect(result), "Fitted effect", caption)]
        made.parts += _effect(result)
    return made


def classification_section(result: xr.Dataset) -> Section:
    made = _prediction("Classification", result, _CLASSIFICATION_FIGURES)
    if "confusion" in result:
        made.parts.append(Picture(plot_confusion(result), "Confusion table"))
    graphs = pd.DataFrame(
        {name: result[name].values for name in ("graph", "observed", "predicted")}
    )
    wrong = graphs[graphs["observed"] != graphs["predicted"]].astype(str)
    made.lines.append(f"Right for {len(graphs) - len(wrong):,} of {len(graphs):,} graphs")
    if len(wrong):
        made.parts.append(Table(wrong, "Misclassified graphs"))
    return made


def interpretation_section(result: xr.Dataset) -> Section:
    made = Section("Interpretation")
    if "stability" in result:
        made.figures["lowest stability" if result["stability"].ndim else "stability"] = float(
            result["stability"].min()
        )
        caption = "A point is a refit on resampled graphs, and a line their mean. 1 is unchanged."
        made.parts.append(Picture(plot_stability(result), "Stability", caption))
    if "component" not in result.dims:
        made.heading += f" of the effect on {result.attrs['target']}"
        made.parts += _effect(result)
        return made

    flagged = result.isel(graph=result["outlier"].values)
    made.figures["outlying graphs"] = flagged.sizes["graph"]
    if flagged.sizes["graph"]:
        outliers = pd.DataFrame(
            {"graph": map(str, flagged.graph.values), "z": flagged.outlier_score}
        )
        worst_first = outliers.sort_values("z", key=abs, ascending=False)
        made.parts.append(
            Table(worst_first, "Outlying graphs", "By a robust z-score of residuals.")
        )
    edges = {
        str(number): patterns.top_edges(result.sel(component=number)).head(3)
        for number in result["component"].values
    }
    table = pd.concat(edges, names=["component"]).reset_index("component")
    made.parts += [Picture(patterns.plot_top_vertices(result), "Top vertices"), *_groups(result)]
    made.parts += [Table(table, "Top edges", wide=True)]
    return made


def _settings(result: xr.Dataset) -> dict:
    return json.loads(result.attrs["settings"])


def _prediction(verb: str, result: xr.Dataset, figures: dict[str, str]) -> Section:
    values = {heading: float(result[name]) for heading, name in figures.items()}
    known = {heading: value for heading, value in values.items() if not np.isnan(value)}
    lines = [*graphs_used(result), validation(result)]
    return Section(f"{verb} of {_settings(result)['target']}", lines, known)


def _effect(result: xr.Dataset) -> list[Picture | Table]:
    return [
        Picture(patterns.plot_top_vertices(result, top=15), "Top vertices of the effect"),
        Table(patterns.top_edges(result), "Top edges of the effect"),
        *_groups(result),
    ]


def _groups(result: xr.Dataset) -> list[Picture]:
    if "group_mean" not in result:
        return []
    heading = f"Within and between groups, by {result.attrs['by']}"
    caption = "The mean over pairs of vertices. Red is positive and blue negative."
    return [Picture(patterns.plot_groups(result), heading, caption)]
