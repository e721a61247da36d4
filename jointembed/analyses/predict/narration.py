"""What a model's predictions for new graphs say."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from jointembed.english import count, in_words
from jointembed.reports.section import Finding, Picture, Section, Table

# More rows show more graphs, and make the terminal's table longer.
_MOST_PRINTED_GRAPHS = 40


def narrate(result: xr.Dataset) -> Section:
    target = result.attrs["target"]
    predictions = _predictions(result)
    graphs = count(len(predictions), "graph")
    caveats = [
        "The predictions were not checked against observed values.",
        "The model's cross-validation says how good it is.",
    ]
    return Section(
        f"Predicted {target}",
        f"Predicted {target} for {graphs}",
        findings=[Finding(_answer(predictions, target), details=caveats)],
        tables=[Table(predictions, "By graph", terminal_rows=_MOST_PRINTED_GRAPHS)],
        key_numbers={"graphs": len(predictions)},
        methods=[f"A model trained on all its graphs then predicted {target} for {graphs}."],
        details=lambda page: _details(predictions, target),
    )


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
