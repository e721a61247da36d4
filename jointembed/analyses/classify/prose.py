"""A classification's finding and methods, for the page."""

import xarray as xr

from jointembed import schema
from jointembed.analyses.classify.summary import CLASSIFIERS
from jointembed.analyses.inference import prose as inference
from jointembed.analyses.inference.summary import LEVEL
from jointembed.reports.parts import Finding


def finding(result: xr.Dataset) -> Finding:
    right = int((result["predicted"].values == result["observed"].values).sum())
    evidence = [
        f"From {inference.inputs(result)}, {right:,} of {inference.sample(result)} were classified "
        f"correctly while held out: an accuracy of {inference.score(result, 'accuracy')}, against "
        f"{float(result['majority_accuracy']):.2f} by always naming the largest class."
    ]
    null = float(result["p_value"]) > LEVEL
    if "auroc" in result:
        low, high = result["auroc_interval"].values
        chance = (
            "which does not rule out the 0.5 of chance"
            if low <= 0.5 <= high
            else "where chance is 0.5"
        )
        evidence.append(f"The AUROC is {inference.score(result, 'auroc')}, {chance}.")
        at_chance = float(result["auroc"]) <= 0.5
        evidence += inference.baselines(result, "auroc", "AUROC", null or at_chance)
    else:
        at_chance = float(result["accuracy"]) <= float(result["majority_accuracy"])
        evidence += inference.baselines(result, "accuracy", "accuracy", null or at_chance)
    if null:
        evidence.append("A weak effect may still be there.")
    answer = inference.answer(result, float(result["p_value"]), result.attrs["permutations"])
    return Finding(answer, evidence + inference.not_refitted(result))


def methods(result: xr.Dataset) -> list[str]:
    learner = CLASSIFIERS[schema.settings(result)["classifier"]]
    learner += " regression" * (learner == "ridge")
    return inference.methods(result, learner, result.attrs["permutations"])
