"""A regression's finding and methods, for the page."""

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import prose as inference
from jointembed.analyses.inference.patterns import with_forward_pattern
from jointembed.analyses.inference.summary import LEVEL
from jointembed.reports import wording
from jointembed.reports.parts import Finding


def is_found(result: xr.Dataset) -> bool:
    return _p_value(result) <= LEVEL


def finding(result: xr.Dataset) -> Finding:
    shuffles, p_value = schema.settings(result)["permutations"], _p_value(result)
    at_chance, caveat = float(result["cv_r_squared"]) <= 0, ""
    if at_chance:
        caveat = ", so the mean predicts as well or better"
    elif "cv_r_squared_interval" in result and result["cv_r_squared_interval"].values[0] <= 0:
        caveat = ", which does not rule out the 0 of predicting the mean"
    evidence = [
        f"Predicted from {inference.inputs(result)} in {inference.sample(result)}, the held-out R² "
        f"is {inference.score(result, 'cv_r_squared')}{caveat}.",
        *inference.baselines(result, "cv_r_squared", "R²", p_value > LEVEL or at_chance),
    ]
    f_test = float(result["p_value"])
    if shuffles and np.isfinite(f_test) and (f_test <= LEVEL) != is_found(result):
        evidence.append(f"The F-test, which assumes more, disagrees ({wording.p_value(f_test)}).")
    if is_found(result) and "vertex_score" in result:
        leaders = inference.leaders(with_forward_pattern(result))
        evidence.append(f"The fitted graph changes most at {leaders}; places are not tested.")
    elif p_value > LEVEL:
        evidence.append("A weak effect may still be there.")
    answer = inference.answer(result, p_value, shuffles, "F-test " * (not shuffles))
    return Finding(answer, evidence + inference.not_refitted(result))


def methods(result: xr.Dataset) -> list[str]:
    settings = schema.settings(result)
    learner = "least squares" if "coefficient" in result else "ridge regression"
    if np.isfinite(float(result.get("f_statistic", np.nan))) and not settings.get("blocks"):
        learner += " (with an F-test of all of them together)"
    return inference.methods(result, learner, settings["permutations"])


def _p_value(result: xr.Dataset) -> float:
    """That of the shuffles, which assume less, if there were any."""
    shuffled = schema.settings(result)["permutations"]
    return float(result["permutation_p_value" if shuffled else "p_value"])
