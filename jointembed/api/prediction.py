"""`regress` and `classify`."""

from typing import Any

import xarray as xr

from jointembed.api.analysis import ResultOrPath, analyse, covariates_of, read_input
from jointembed.api.request import Request, takes
from jointembed.predict.sample import Sample, select
from jointembed.settings.prediction import ClassifySettings, PredictSettings, RegressSettings


@takes(RegressSettings)
def regress(fit: ResultOrPath, target: str, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Test whether the covariate `target` depends on the loadings, and cross-validate that.

    The folds refit the embedding on its stored collection. Pass `graphs` if that has moved,
    or was never stored.
    """
    from jointembed.predict import regression

    request = Request(RegressSettings, {"target": target, **options})
    sample = _sample(request, fit, *request.settings.adjust)
    loss = _loss(request.settings, sample)
    return analyse(request, "regression", regression.regress, sample, graphs, loss)


@takes(ClassifySettings)
def classify(fit: ResultOrPath, target: str, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Predict the covariate `target` from the features, by cross-validation.

    The folds refit the embedding on its stored collection. Pass `graphs` if that has moved,
    or was never stored.
    """
    from jointembed.predict import classification

    request = Request(ClassifySettings, {"target": target, **options})
    sample = _sample(request, fit)
    loss = _loss(request.settings, sample)
    return analyse(request, "classification", classification.classify, sample, graphs, loss)


def _sample(request: Request, fit: ResultOrPath, *adjust: str) -> Sample:
    settings = request.settings
    fitted = read_input(request, fit, "embedding")
    covariates = covariates_of(fitted, settings.covariates, settings.id_column)
    return select(fitted, covariates, [settings.target, *adjust], settings.group)


def _loss(settings: PredictSettings, sample: Sample) -> str | None:
    # Projected graphs had no part in their components, so there is nothing to refit.
    if not settings.refit or sample.fit.attrs.get("projected"):
        return None
    return "the cross-validated figures are without refitting, and may be too high"
