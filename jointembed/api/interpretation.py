"""`interpret`."""

import json
from typing import Any

import xarray as xr

from jointembed.api.analysis import ResultOrPath, analyse, covariates_of, read_input
from jointembed.api.request import Request, takes
from jointembed.errors import InputError
from jointembed.predict import interpretation
from jointembed.predict.sample import Sample, subjects_of
from jointembed.settings.interpretation import InterpretSettings


@takes(InterpretSettings)
def interpret(result: ResultOrPath, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Find the vertices and edges behind a fit's components, or behind a regression's effect.

    Stability comes from refitting on the stored collection. Pass `graphs` if that has moved,
    or was never stored.
    """
    request = Request(InterpretSettings, options)
    settings = request.settings
    fitted = read_input(request, result, "embedding", "regression")
    if "components" not in fitted:
        raise InputError(
            "A baseline has no components to interpret. Embed with --method joint or greedy."
        )
    covariates = covariates_of(fitted, settings.covariates, settings.id_column)
    earlier = json.loads(fitted.attrs["settings"])
    subjects = subjects_of(covariates, settings.group or earlier.get("group"))
    sample = Sample(fitted, covariates, subjects, dropped={})

    def work(*arguments: Any) -> xr.Dataset:
        target = {"target": earlier["target"]} if "target" in earlier else {}
        return interpretation.interpret(*arguments).assign_attrs(target)

    loss = "stability is not measured" if settings.resamples else None
    return analyse(request, "interpretation", work, sample, graphs, loss)
