"""Sentences of the page that the analyses of a trait share."""

import json

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed import prose as embedding
from jointembed.analyses.inference.summary import LEVEL, adjusted_for, is_of_fit, scored_sides
from jointembed.reports import wording
from jointembed.reports.wording import in_words

_BASELINES = {
    "plain_ridge_": "plain ridge",
    "total_weight_": "total weight",
    "covariates_": "the covariates alone",
}


def sample(result: xr.Dataset) -> str:
    """Such as "113 graphs (1 more was dropped)"."""
    text = f"{int(result['n_obs']):,} graphs"
    if dropped := sum(map(len, json.loads(result.attrs["dropped"]).values())):
        text += f" ({dropped:,} more {'was' if dropped == 1 else 'were'} dropped)"
    if schema.settings(result)["group"]:
        text += f" from {int(result['n_subjects']):,} subjects"
    return text


def inputs(result: xr.Dataset) -> str:
    if not is_of_fit(result):
        return "all pairs of vertices"
    return "the loadings" if "components" in result else "the embedding's features"


def beyond(result: xr.Dataset) -> str:
    adjusted = adjusted_for(result)
    return adjusted and f" beyond {adjusted}"


def answer(result: xr.Dataset, p_value: float, shuffles: int, test: str = "") -> str:
    """A significant test shows that there is information, and not that it is of any use."""
    target = schema.settings(result)["target"] + beyond(result)
    source = inputs(result) if is_of_fit(result) else "the graphs"
    if np.isnan(p_value):
        return f"Whether {source} predict {target} was not tested."
    sure = test + wording.p_value(p_value, shuffles)
    if p_value > LEVEL:
        return f"T{source[1:]} were not shown to predict {target} ({sure})."
    return f"T{source[1:]} carry information on {target} ({sure})."


def score(result: xr.Dataset, name: str) -> str:
    low, high = np.asarray(result.get(f"{name}_interval", [np.nan] * 2))
    interval = f" (95% interval {low:.2f} to {high:.2f})" if np.isfinite(low + high) else ""
    return f"{float(result[name]):.2f}{interval}"


def baselines(result: xr.Dataset, name: str, title: str, null: bool) -> list[str]:
    """Which baselines score lower, and which do not. A null result is said to beat none."""
    adjusted, own = adjusted_for(result), round(float(result[name]), 2)
    sides: dict[bool, list[str]] = {True: [], False: []}
    for prefix, baseline in _BASELINES.items():
        if prefix + name in result and (adjusted or prefix != "covariates_"):
            value = float(result[prefix + name])
            company = " with the covariates" * (bool(adjusted) and prefix != "covariates_")
            sides[own > round(value, 2)].append(f"{baseline}{company} ({value:.2f})")
    if null:
        sides[True] = []
    clauses = [
        f"{'higher' if higher else 'no higher'} than from {in_words(names)}"
        for higher, names in sides.items()
        if names
    ]
    if not clauses:
        return []
    untested = "; no test compares them" * bool(sides[True])
    return [f"That {title} is {', but '.join(clauses)}{untested}."]


def leaders(tables: xr.Dataset) -> str:
    """The first vertices of one component's tables, or of a pattern's."""
    sides = (tables[f"{stem}_score"].values for stem in scored_sides(tables).values())
    return wording.leaders(wording.vertex_names(tables), sides)


def not_refitted(result: xr.Dataset) -> list[str]:
    lacking = is_of_fit(result) and not result.attrs.get("refitted")
    return ["The embedding was not refitted in the folds."] * lacking


def design(result: xr.Dataset, shuffles: int) -> list[str]:
    """For the methods: the covariates, and what the shuffles respect."""
    settings, lines = schema.settings(result), []
    if adjusted := adjusted_for(result):
        lines.append(f"The analysis was adjusted for {adjusted}.")
    limits = {
        "strata": "kept within each level of {}",
        "group": "respecting repeated scans by {}",
        "blocks": "keeping {} blocks of consecutive graphs together",
    }
    kept = [text.format(settings[key]) for key, text in limits.items() if settings.get(key)]
    if shuffles:
        how = "".join(f", {each}" for each in kept)
        lines.append(
            f"P-values came from {shuffles:,} permutations (seed {settings['seed']}){how}."
        )
    return lines + wording.chosen_graphs(settings)


def methods(result: xr.Dataset, learner: str, shuffles: int) -> list[str]:
    """Of a regression or a classification."""
    settings, source, before = schema.settings(result), inputs(result), []
    if is_of_fit(result):
        before = [embedding.method(result)]
        refitted = result.attrs.get("refitted")
        how = f"with the embedding {'refitted in each' if refitted else 'not refitted'}"
    else:
        asked = settings.get("weights")
        views = wording.transforms(*asked) if asked else "log, raw, rank and binary weights"
        source += f" ({views}; standardised and half whitened)"
        how = "with every step learnt inside each"
    lines = [
        f"In {sample(result)}, {settings['target']} was predicted from {source} by {learner}, and "
        f"cross-validated in {int(result['fold'].max()):,} folds, {how}."
    ]
    if "accuracy_interval" in result:
        lines.append(
            "Intervals of 95% were Wilson's, with the sample size that matches the variance from "
            "resampling the held-out predictions, doubled to allow for training; where the "
            "resamples did not vary, as with a perfect score, it was half the number of subjects."
        )
    elif "cv_r_squared_interval" in result:
        lines.append(
            "Intervals of 95% were normal in log(1 - R²), with the variance from resampling the "
            "held-out predictions, doubled to allow for training."
        )
    return [*before, " ".join([lines[0], *design(result, shuffles)]), *lines[1:]]
