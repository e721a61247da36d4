"""What a model's predictions for new graphs say."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.analyses.inference import narration as inference
from jointembed.english import count, in_words
from jointembed.reports.section import Finding, Picture, Section, Table

# More rows show more graphs, and make the terminal's table longer.
_MOST_PRINTED_GRAPHS = 40
_SCORES = {
    "R²": "cv_r_squared",
    "AUROC": "auroc",
    "accuracy": "accuracy",
    "balanced accuracy": "balanced_accuracy",
}


def narrate(result: xr.Dataset) -> Section:
    target = result.attrs["target"]
    predictions = _predictions(result)
    graphs = count(len(predictions), "graph")
    scores = {heading: name for heading, name in _SCORES.items() if name in result.data_vars}
    unchecked = [
        "The predictions were not checked against observed values.",
        "The model's cross-validation says how good it is.",
    ]
    findings = [Finding(_answer(predictions, target), caveats=[] if scores else unchecked)]
    if scores:
        findings.insert(0, _score_finding(result, scores))
    facts = []
    if np.isfinite(shift := float(result.get("cohort_shift", np.nan))):
        facts.append(f"Shift from the training graphs' mean: {shift:.2f} standard deviations")
    table = Table(predictions, "By graph", terminal_rows=_MOST_PRINTED_GRAPHS)
    return Section(
        f"Predicted {target}",
        f"Predicted {target} for {graphs}",
        findings=findings,
        facts=facts,
        tables=[table],
        short_table=table.shortened(),
        key_numbers={"graphs": len(predictions)} | inference.key_numbers(result, scores),
        methods=[f"A model trained on all its graphs then predicted {target} for {graphs}."],
        details=lambda page: _details(predictions, target),
    )


def _score_finding(result: xr.Dataset, scores: dict[str, str]) -> Finding:
    """The first of the `scores` is the headline."""
    (heading, name), *others = scores.items()
    graphs = count(int(result["n_obs"]), "new graph")
    evidence = [f"The {each} is {inference.score_phrase(result, score)}." for each, score in others]
    if f"covariates_{name}" in result.data_vars:
        alone, gain = (
            float(result[f"covariates_{name}"]),
            inference.gain(result, name, "covariates_"),
        )
        evidence.insert(
            0, f"It is {alone:.2f} from the covariates alone, so the graphs add {gain}."
        )
    answer = f"On {graphs}, the {heading} is {inference.score_phrase(result, name)}."
    return Finding(answer, evidence)


def _predictions(result: xr.Dataset) -> pd.DataFrame:
    """A row for each graph. A predicted class comes with its probability."""
    table = pd.DataFrame({"graph": result["graph"].values, "predicted": result["predicted"].values})
    if "probability" in result.data_vars:
        is_predicted = result["predicted"].values[:, None] == result["class"].values
        table["probability"] = result["probability"].values[is_predicted]
    return table


def _answer(predictions: pd.DataFrame, target: str) -> str:
    values = predictions["predicted"]
    if "probability" in predictions or values.dtype.kind != "f":
        classes = [f"{name} for {count(n, 'graph')}" for name, n in values.value_counts().items()]
        return f"The predicted {target} is {in_words(classes)}."
    if len(values) == 1:
        return f"The predicted {target} is {values.item():.4g} for 1 graph."
    return (
        f"Over {count(len(values), 'graph')}, the predicted {target} runs from {values.min():.4g} "
        f"to {values.max():.4g}, with a median of {values.median():.4g}."
    )


def _details(predictions: pd.DataFrame, target: str) -> Iterator[Picture]:
    from jointembed.analyses.predict import figures  # matplotlib is slow to import

    yield Picture(figures.prediction_spread(predictions, target), "Predictions")
