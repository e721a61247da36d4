"""The account of a classification."""

import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import summary as inference
from jointembed.errors import listing

_SCORES = {"accuracy": "accuracy", "balanced accuracy": "balanced_accuracy", "AUROC": "auroc"}
CLASSIFIERS = {
    "ridge": "ridge",
    "nearest": "1-nearest neighbour",
    "logistic": "logistic regression",
}
_MOST_CLASSES = 12


def summary(result: xr.Dataset) -> str:
    settings = schema.settings(result)
    wrong = result["predicted"].values != result["observed"].values
    adjusted = inference.adjusted_for(result)
    heading = f"Classification of {settings['target']} by {CLASSIFIERS[settings['classifier']]}"
    lines = [
        *verdict(result),
        heading + (adjusted and f", adjusted for {adjusted}"),
        *inference.graphs_used(result),
        inference.validation(result),
        f"Accuracy: {float(result['accuracy']):.4f} ({(~wrong).sum():,} of {len(wrong):,})",
    ]
    if shuffles := result.attrs["permutations"]:
        lines.append(f"Permutation p = {float(result['p_value']):.3g} ({shuffles:,} shuffles)")
    company = "and the covariates" if adjusted else "alone"
    lines += [
        f"From total weight {company}: {float(result['total_weight_accuracy']):.4f}",
        f"By always naming the largest class: {float(result['majority_accuracy']):.4f}",
    ]
    if wrong.any():
        lines.append(f"Misclassified: {listing(result['graph'].values[wrong])}")
    if "accuracy_interval" in result:
        lines += ["", "With 95% intervals:", inference.table(scores(result), index=True)]
        lines += below_chance(result)
    if "confusion" in result and len(result["confusion"]) <= _MOST_CLASSES:
        confusion = result["confusion"].to_pandas()
        lines += ["", confusion.rename_axis(index="observed", columns="predicted").to_string()]
    return "\n".join(lines)


def verdict(result: xr.Dataset) -> list[str]:
    if inference.is_of_fit(result):
        return []
    score = ("auroc", "AUROC") if "auroc" in result else ("accuracy", "accuracy")
    return [inference.verdict(result, float(result["p_value"]), *score)]


def below_chance(result: xr.Dataset) -> list[str]:
    """Such a score looks like a fault, or like a finding, and is neither."""
    names = [name for name in map(str, result.data_vars) if name.endswith("auroc_interval")]
    adjusted = inference.adjusted_for(result)  # or else the covariates' score is not shown
    intervals = [result[name] for name in names if adjusted or not name.startswith("covariates")]
    if all(interval.sel(bound="high") >= 0.5 for interval in intervals):
        return []
    return [
        "A model with an AUROC below 0.5 has learnt nothing: in a small, balanced cohort, holding "
        "a graph out leaves fewer of its class among the graphs like it."
    ]


def scores(result: xr.Dataset) -> pd.DataFrame:
    """The classifier beside its baselines."""
    own = "features" if inference.is_of_fit(result) else "all pairs"
    return inference.comparison(result, own, {k: v for k, v in _SCORES.items() if v in result})
