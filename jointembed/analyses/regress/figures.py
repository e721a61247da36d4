"""The figures of a regression, and its section of the page."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.inference.figures import effect_parts, effect_units, prediction_section
from jointembed.analyses.inference.patterns import effect_of
from jointembed.analyses.regress import prose
from jointembed.analyses.regress.summary import coefficients, scores
from jointembed.reports import networks, style
from jointembed.reports.networks import Network
from jointembed.reports.parts import Page, Picture, Section, Table

_MOST_TERMS = 30
_FIGURES = {
    "R²": "r_squared",
    "cross-validated R²": "cv_r_squared",
    "F": "f_statistic",
    "p": "p_value",
    "permutation p": "permutation_p_value",
    "cross-validated R² of total weight": "total_weight_cv_r_squared",
}


def plot_regression(regression: xr.Dataset) -> Figure:
    """Cross-validated predictions against the target, and any terms' t statistics.

    >>> je.plot_regression(je.regress(fit, "score")).savefig("regression.png")
    """
    regression = style.holding(regression, "cv_r_squared", "regress")
    figure, (left, *rest) = style.panels(1 + ("coefficient" in regression), height=3.4)
    drawn = regression.isel(graph=style.thinned(regression.sizes["graph"]))
    observed, target = drawn["observed"].values, style.label(schema.settings(regression)["target"])
    left.axline((observed.mean(),) * 2, slope=1, color=style.GREY, linewidth=1)
    left.scatter(observed, drawn["predicted"], color=style.COLORS[0], **style.dots(len(observed)))
    left.set(xlabel=f"observed {target}", ylabel=f"predicted {target}, while held out")
    if not rest:
        return figure

    [right] = rest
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


def plot_effect(regression: xr.Dataset) -> Figure:
    """A regression's forward pattern: how the fitted graph changes for each unit of the target.

    >>> je.plot_effect(je.regress(fit, "score")).savefig("effect.png")
    """
    regression = _on_loadings(regression)
    figure, [ax] = style.panels(width=5.2, height=3.9)
    image = style.draw_matrix(ax, effect_of(regression), regression)
    style.color_bar(figure, image, ax, effect_units(regression))
    return figure


def pattern_network(regression: xr.Dataset) -> Network:
    regression = _on_loadings(regression)
    target, units = schema.settings(regression)["target"], effect_units(regression)
    return Network.of(regression, effect_of(regression), units, f"Pattern of {target}")


def section(result: xr.Dataset, page: Page) -> Section:
    made = prediction_section("Regression", result, _FIGURES, scores(result))
    made.findings, made.methods = [prose.finding(result)], prose.methods(result)
    if "coefficient" not in result:
        made.figures.pop("permutation p", None)  # it is the only p
        made.parts.append(Picture(plot_regression(result), "Predictions"))
        return made
    caption = "Orange terms have p < 0.05, with no correction for their number."
    made.parts += [Picture(plot_regression(result), "Predictions and terms", caption)]
    made.parts += [Table(coefficients(result).reset_index(names="term"), "Coefficients")]
    if "components" in result:
        caption = f"How the fitted graph changes with the target. {style.matrix_caption(result)}"
        caption += " No effect was shown, so this may be noise." * (not prose.is_found(result))
        made.parts += [Picture(plot_effect(result), "Forward pattern", caption)]
        made.parts += effect_parts(result)
        if prose.is_found(result):
            note = "These are fitted values: no edge is tested."
            made.parts += networks.pictures(pattern_network(result), "The pattern", page, note)
    return made


def _on_loadings(regression: xr.Dataset) -> xr.Dataset:
    regression = style.holding(regression, "coefficient", "regress")
    return style.holding(regression, "components", "regress on a joint or greedy fit")
