"""The account of a classification."""

import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import summary as inference
from jointembed.errors import listing

_CLASSIFIERS = {"nearest": "1-nearest neighbour", "logistic": "logistic regression"}
_MOST_CLASSES = 12


def summary(result: xr.Dataset) -> str:
    settings = schema.settings(result)
    wrong = result["predicted"].values != result["observed"].values
    lines = [
        f"Classification of {settings['target']} by {_CLASSIFIERS[settings['classifier']]}",
        *inference.graphs_used(result),
        inference.validation(result),
        f"Accuracy: {float(result['accuracy']):.4f} ({(~wrong).sum():,} of {len(wrong):,})",
    ]
    if shuffles := result.attrs["permutations"]:
        lines.append(f"Permutation p = {float(result['p_value']):.3g} ({shuffles:,} shuffles)")
    lines += [
        f"From total weight alone: {float(result['total_weight_accuracy']):.4f}",
        f"By always naming the largest class: {float(result['majority_accuracy']):.4f}",
    ]
    if wrong.any():
        lines.append(f"Misclassified: {listing(result['graph'].values[wrong])}")
    if "confusion" in result and len(result["confusion"]) <= _MOST_CLASSES:
        confusion = result["confusion"].to_pandas()
        lines += ["", confusion.rename_axis(index="observed", columns="predicted").to_string()]
    return "\n".join(lines)
