"""What a regression says: whether the graphs predict a number, how well, and by what pattern."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import narration as inference
from jointembed.analyses.inference import pattern_narration
from jointembed.analyses.inference.reading import LEVEL, with_forward_pattern
from jointembed.reports.section import Finding, Page, Picture, Section, Table

# More rows show more of a baseline's many terms, and make the terminal's table longer.
_MOST_PRINTED_TERMS = 60

_HELD_OUT = {"cross-validated R²": "cv_r_squared"}
_KEY_NUMBERS = {
    **_HELD_OUT,
    "cross-validated R² of the covariates": "covariates_cv_r_squared",
    "p": "permutation_p_value",
    "in-sample R²": "r_squared",
    "cross-validated R² of total weight": "total_weight_cv_r_squared",
}


def narrate(result: xr.Dataset) -> Section:
    if _has_pattern(result):
        result = with_forward_pattern(result)
    settings = schema.settings(result)
    n_resamples = settings["permutations"]
    section = Section(
        f"Regression of {settings['target']}",
        findings=[_finding(result)],
        facts=inference.prediction_facts(result, _learner(result), _p_value(result), n_resamples),
        design=inference.design(result),
        key_numbers=inference.key_numbers(result, _KEY_NUMBERS),
        methods=_methods(result),
        details=lambda page: _details(result, page),
    )
    scores = {"R²": "r_squared", **_HELD_OUT} if _is_least_squares(result) else _HELD_OUT
    [compared] = _HELD_OUT
    table = inference.scores_table(result, scores, compared)
    by_site = inference.site_tables(result, _HELD_OUT)
    section.tables = [table, *by_site]
    section.short_table = inference.short_table(table, by_site, compared)
    if _is_least_squares(result):
        section.notes.append(_f_test_fact(result))
        section.tables.append(_coefficient_table(result))
    if _has_pattern(result):
        section.tables += _top_and_group_tables(result)
    return section


def _is_least_squares(result: xr.Dataset) -> bool:
    return "coefficient" in result.data_vars


def _has_pattern(result: xr.Dataset) -> bool:
    return "vertex_score" in result.data_vars


def _learner(result: xr.Dataset) -> str:
    return "least squares" if _is_least_squares(result) else "ridge regression"


def _p_value(result: xr.Dataset) -> float:
    """It is NaN without resamples. In a result of shuffles, `p_value` may be the F-test's."""
    return float(result["permutation_p_value"])


def _is_found(result: xr.Dataset) -> bool:
    return _p_value(result) <= LEVEL


def _finding(result: xr.Dataset) -> Finding:
    """Whether the graphs predict the target, how well, and whether a baseline does as well."""
    settings = schema.settings(result)
    p_value = _p_value(result)
    is_null = p_value > LEVEL or float(result["cv_r_squared"]) <= 0
    details = inference.against_baselines(result, "cv_r_squared", "R²", is_null)
    if _is_found(result) and _has_pattern(result):
        leaders = pattern_narration.leaders(result)
        details.append(f"The fitted graph changes most at {leaders}; places are not tested.")
    return Finding(
        inference.answer(result, p_value, settings["permutations"]),
        [_r_squared_sentence(result)],
        details,
        inference.prediction_caveats(result, p_value),
    )


def _r_squared_sentence(result: xr.Dataset) -> str:
    if inference.adjusted_for(result):
        return inference.gain_sentence(result, "cv_r_squared", "R²")
    r_squared = inference.score_phrase(result, "cv_r_squared")
    sentence = f"In {inference.sample_phrase(result)}, the held-out R² is {r_squared}"
    low, _ = inference.interval(result, "cv_r_squared")
    if float(result["cv_r_squared"]) <= 0:
        return f"{sentence}, so the mean predicts as well or better."
    if low <= 0:
        return f"{sentence}, which does not rule out the 0 of predicting the mean."
    return f"{sentence}."


def _f_test_fact(result: xr.Dataset) -> str:
    """One line with the in-sample R², and the F-test if it applies."""
    fact = f"In-sample R² = {float(result['r_squared']):.4f}"
    if np.isnan(float(result["f_p_value"])):
        return f"{fact}, with no F-test"
    # With repeated scans, degrees of freedom need not be whole.
    df_model = round(float(result["df_model"]), 1)
    df_residual = round(float(result["df_residual"]), 1)
    return (
        f"{fact}; the F-test, which assumes errors of one size, has F({df_model:.10g}, "
        f"{df_residual:.10g}) = {float(result['f_statistic']):.4g} and "
        f"p = {float(result['f_p_value']):.3g}"
    )


def _coefficient_table(result: xr.Dataset) -> Table:
    frame = pd.DataFrame(
        {
            "term": result["term"].values,
            "coefficient": result["coefficient"].values,
            "std. error": result["standard_error"].values,
            "t": result["t_statistic"].values,
            "p": result["term_p_value"].values,
        }
    )
    return Table(frame, "Coefficients", terminal_rows=_MOST_PRINTED_TERMS)


def _top_and_group_tables(result: xr.Dataset) -> list[Table]:
    top = pattern_narration.top_table(
        result, "Top vertices and edges of the forward pattern", _pattern_caption(result)
    )
    return [top, *pattern_narration.group_tables(result)]


def _pattern_caption(result: xr.Dataset) -> str:
    caption = f"How the fitted graph changes for each unit of {schema.settings(result)['target']}."
    if not _is_found(result):
        caption += " No effect was shown, so this may be noise."
    return caption


def _methods(result: xr.Dataset) -> list[str]:
    settings = schema.settings(result)
    learner = _learner(result)
    methods = inference.prediction_methods(result, learner, settings["permutations"])
    if "cv_r_squared_interval" in result.data_vars:
        methods.append(
            "Intervals of 95% were normal in log(1 - R²), with the variance from resampling the "
            "held-out predictions, doubled to allow for training."
        )
    return methods


def _details(result: xr.Dataset, page: Page) -> Iterator[Picture]:
    """The figure of the predictions and, for a regression on loadings, those of its pattern."""
    from jointembed.analyses.regress import figures  # matplotlib is slow to import
    from jointembed.reports import networks, style

    if _is_least_squares(result):
        caption = f"Orange terms have p ≤ {LEVEL}, with no correction for their number."
        yield Picture(figures.plot_regression(result), "Predictions and terms", caption)
    else:
        yield Picture(figures.plot_regression(result), "Predictions")
    yield from inference.site_pictures(result)
    if not _has_pattern(result):
        return

    caption = f"{_pattern_caption(result)} {style.matrix_caption(result)}"
    yield Picture(figures.plot_effect(result), "Forward pattern", caption)
    yield from pattern_narration.effect_pictures(result)
    if _is_found(result):
        note = "These are fitted values: no edge is tested."
        yield from networks.pictures(figures.pattern_network(result), "The pattern", page, note)
