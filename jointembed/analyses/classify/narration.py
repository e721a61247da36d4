"""What a classification says: whether the graphs tell the classes apart, and how well."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import narration as inference
from jointembed.analyses.inference.reading import LEVEL
from jointembed.reports.section import Finding, Picture, Section, Table

# With more classes than this the confusion table is only drawn, as its lines would be too long.
_MOST_TABULATED_CLASSES = 12
_CHANCE_AUROC = 0.5

_CLASSIFIERS = {
    "ridge": "ridge regression",
    "nearest": "1-nearest neighbour",
    "logistic": "logistic regression",
}
_SCORES = {"accuracy": "accuracy", "balanced accuracy": "balanced_accuracy", "AUROC": "auroc"}
_KEY_NUMBERS = {
    "cross-validated accuracy": "accuracy",
    "AUROC": "auroc",
    "AUROC of the covariates": "covariates_auroc",
    "p": "p_value",
    "accuracy from total weight": "total_weight_accuracy",
    "accuracy from the largest class": "majority_accuracy",
}


def narrate(result: xr.Dataset) -> Section:
    settings = schema.settings(result)
    classifier = _CLASSIFIERS[settings["classifier"]]
    scores = {heading: name for heading, name in _SCORES.items() if name in result.data_vars}
    p_value = float(result["p_value"])
    compared = list(scores)[-1]
    by_site = inference.site_tables(result, scores)
    table = inference.scores_table(result, scores, compared)
    table = replace(table, caption=_below_chance_note(result))
    section = Section(
        f"Classification of {settings['target']}",
        findings=[_finding(result)],
        facts=inference.prediction_facts(result, classifier, p_value, result.attrs["permutations"]),
        design=inference.design(result),
        tables=[table, *by_site],
        short_table=inference.short_table(table, by_site, compared),
        key_numbers=inference.key_numbers(result, _KEY_NUMBERS),
        methods=_methods(result, classifier),
        details=lambda page: _details(result),
    )
    if "confusion" in result.data_vars and len(result["confusion"]) <= _MOST_TABULATED_CLASSES:
        section.tables.append(_confusion_table(result))
    misclassified = _misclassified(result)
    if len(misclassified):
        section.tables.append(Table(misclassified, "Misclassified graphs"))
    return section


def _misclassified(result: xr.Dataset) -> pd.DataFrame:
    columns = {name: result[name].values for name in ("graph", "observed", "predicted")}
    graphs = pd.DataFrame(columns)
    return graphs[graphs["observed"] != graphs["predicted"]].astype(str)


def _finding(result: xr.Dataset) -> Finding:
    """Whether the classes can be told apart, how well, and whether a baseline does as well."""
    p_value = float(result["p_value"])
    if inference.adjusted_for(result) and "covariates_auroc" in result.data_vars:
        evidence = [inference.gain_sentence(result, "auroc", "AUROC")]
    elif "auroc" in result.data_vars:
        evidence = [_accuracy_sentence(result), _auroc_sentence(result)]
    else:
        evidence = [_accuracy_sentence(result)]
    if "auroc" in result.data_vars:
        is_null = p_value > LEVEL or float(result["auroc"]) <= _CHANCE_AUROC
        comparison = inference.against_baselines(result, "auroc", "AUROC", is_null)
    else:
        is_null = p_value > LEVEL or float(result["accuracy"]) <= float(result["majority_accuracy"])
        comparison = inference.against_baselines(result, "accuracy", "accuracy", is_null)
    return Finding(
        inference.answer(result, p_value, result.attrs["permutations"]),
        evidence,
        comparison,
        inference.prediction_caveats(result, p_value),
    )


def _accuracy_sentence(result: xr.Dataset) -> str:
    n_correct = int((result["predicted"].values == result["observed"].values).sum())
    return (
        f"While held out, {n_correct:,} of {inference.sample_phrase(result)} were classified "
        f"correctly: an accuracy of {inference.score_phrase(result, 'accuracy')}, against "
        f"{float(result['majority_accuracy']):.2f} by always naming the largest class."
    )


def _auroc_sentence(result: xr.Dataset) -> str:
    sentence = f"The AUROC is {inference.score_phrase(result, 'auroc')}"
    low, high = inference.interval(result, "auroc")
    if low <= _CHANCE_AUROC <= high:
        return f"{sentence}, which does not rule out the {_CHANCE_AUROC} of chance."
    return f"{sentence}, where chance is {_CHANCE_AUROC}."


def _below_chance_note(result: xr.Dataset) -> str:
    """An AUROC that is clearly below chance looks like a fault or a finding, and is neither."""
    for prefix in ["", *inference.baselines(result)]:
        _, high = inference.interval(result, f"{prefix}auroc")
        if high < _CHANCE_AUROC:
            return (
                "A model with an AUROC below 0.5 has learnt nothing: where a covariate is balanced "
                "over the classes, holding a graph out leaves fewer of its class among those like "
                "it."
            )
    return ""


def _confusion_table(result: xr.Dataset) -> Table:
    headings = [f"as {name}" for name in result["predicted_class"].values]
    frame = pd.DataFrame(result["confusion"].values, columns=headings)
    frame.insert(0, "observed", [str(name) for name in result["observed_class"].values])
    return Table(frame, "How each class was classified")


def _methods(result: xr.Dataset, classifier: str) -> list[str]:
    methods = inference.prediction_methods(result, classifier, result.attrs["permutations"])
    if "accuracy_interval" in result.data_vars:
        methods.append(
            "The held-out predictions were resampled, and their variance was doubled to allow for "
            "training. The 95% intervals were Wilson's, for a sample size that has this variance "
            "and is no more than half the number of independent units."
        )
    return methods


def _details(result: xr.Dataset) -> Iterator[Picture]:
    from jointembed.analyses.classify import figures  # matplotlib is slow to import

    yield from inference.site_pictures(result)
    if "confusion" in result.data_vars:
        yield Picture(figures.plot_confusion(result), "Confusion table", "Counts of graphs.")
    if "probability" in result.data_vars:
        caption = (
            "Held-out probabilities of every class, in bins of equal width. Points on the line "
            "came true as often as was predicted."
        )
        yield Picture(figures.plot_calibration(result), "Calibration", caption)
