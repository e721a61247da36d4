"""What a regression says: whether the graphs predict a number, how well, and by what pattern."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import narration as inference
from jointembed.analyses.inference import pattern_narration
from jointembed.analyses.inference.reading import LEVEL, with_forward_pattern
from jointembed.reports import wording
from jointembed.reports.section import Finding, Page, Picture, Section, Table

# More rows show more of a baseline's many terms, and make the terminal's table longer.
_MOST_PRINTED_TERMS = 60

_KEY_NUMBERS = {
    "R²": "r_squared",
    "cross-validated R²": "cv_r_squared",
    "F": "f_statistic",
    "p": "p_value",
    "permutation p": "permutation_p_value",
    "cross-validated R² of total weight": "total_weight_cv_r_squared",
}


def narrate(result: xr.Dataset) -> Section:
    if _has_pattern(result):
        result = with_forward_pattern(result)
    settings = schema.settings(result)
    section = Section(
        f"Regression of {settings['target']}",
        findings=[_finding(result)],
        facts=inference.prediction_facts(result, _learner(result)),
        key_numbers=inference.key_numbers(result, _KEY_NUMBERS),
        methods=_methods(result),
        details=lambda page: _details(result, page),
    )
    if _is_least_squares(result):
        scores = {"R²": "r_squared", "cross-validated R²": "cv_r_squared", "p": "p_value"}
        section.facts.append(_f_test_fact(result))
        section.tables += [inference.scores_table(result, scores), _coefficient_table(result)]
    else:
        section.key_numbers.pop("permutation p", None)  # it is the only p
        section.tables.append(
            inference.scores_table(result, {"cross-validated R²": "cv_r_squared"})
        )
    section.facts += inference.permutation_fact(_p_value(result), settings["permutations"])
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
    """That of the shuffles, which assume less, or else that of the F-test. It may be NaN."""
    if schema.settings(result)["permutations"]:
        return float(result["permutation_p_value"])
    return float(result["p_value"])


def _is_found(result: xr.Dataset) -> bool:
    return _p_value(result) <= LEVEL


def _finding(result: xr.Dataset) -> Finding:
    """Whether the graphs predict the target, how well, and whether a baseline does as well."""
    shuffles = schema.settings(result)["permutations"]
    p_value = _p_value(result)
    significance = wording.p_value(p_value, shuffles)
    if not shuffles:
        significance = f"F-test {significance}"

    evidence = [_r_squared_sentence(result)]
    f_test = float(result["p_value"])
    if np.isfinite(f_test) and (f_test <= LEVEL) != _is_found(result):
        evidence.append(f"The F-test, which assumes more, disagrees ({wording.p_value(f_test)}).")
    if p_value > LEVEL:
        evidence.append(inference.WEAK_EFFECT)

    is_null = p_value > LEVEL or float(result["cv_r_squared"]) <= 0
    details = inference.against_baselines(result, "cv_r_squared", "R²", is_null)
    if _is_found(result) and _has_pattern(result):
        leaders = pattern_narration.leaders(result)
        details.append(f"The fitted graph changes most at {leaders}; places are not tested.")
    details += inference.refit_caveat(result)
    return Finding(inference.answer(result, p_value, significance), evidence, details)


def _r_squared_sentence(result: xr.Dataset) -> str:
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
    settings = schema.settings(result)
    fact = f"R² = {float(result['r_squared']):.4f}"
    if settings["blocks"]:
        return f"{fact}, with no F-test for a series"

    # With repeated scans, degrees of freedom need not be whole.
    df_model = round(float(result["df_model"]), 1)
    df_residual = round(float(result["df_residual"]), 1)
    fact += f", F({df_model:.10g}, {df_residual:.10g}) = {float(result['f_statistic']):.4g}"
    fact += f", p = {float(result['p_value']):.3g}"
    if settings["group"]:
        fact += ", allowing for repeated scans"
    if settings["strata"]:
        fact += ", with a variance for each stratum"
    return fact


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
    has_f_test = _is_least_squares(result) and not settings["blocks"]
    if has_f_test and np.isfinite(float(result["f_statistic"])):
        learner += " (with an F-test of all of them together)"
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
    if not _has_pattern(result):
        return

    caption = f"{_pattern_caption(result)} {style.matrix_caption(result)}"
    yield Picture(figures.plot_effect(result), "Forward pattern", caption)
    yield from pattern_narration.effect_pictures(result)
    if _is_found(result):
        note = "These are fitted values: no edge is tested."
        yield from networks.pictures(figures.pattern_network(result), "The pattern", page, note)
