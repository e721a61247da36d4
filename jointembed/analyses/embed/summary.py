"""The account of a fit."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.errors import listing
from jointembed.models.joint import JointModel

_MOST_ROWS = 20


def summary(fit: xr.Dataset) -> str:
    settings = schema.settings(fit)
    choices = [f"{settings['weights']} weights", f"diagonal {settings['diagonal']}"]
    if is_likelihood(fit):
        choices[1] = f"{settings['loss'].capitalize()} loss"
    flags = {"center": "centred", "debias": "debiased", "vertex_effects": "vertex effects"}
    choices += [word for key, word in flags.items() if settings.get(key)]
    size = "component" if "components" in fit.data_vars else "feature"
    kind = "directed " if fit.attrs.get("directed") else ""
    lines = [
        f"Embedding ({fit.attrs['method']}) of {fit.sizes['graph']:,} {kind}graphs on "
        f"{fit.sizes['vertex']:,} vertices: {fit.sizes[size]:,} {size}s"
        + (", chosen at the elbow" if settings["n_components"] == "auto" else ""),
        f"Settings: {', '.join(choices)}",
        _outcome(fit),
    ]
    if covariates := list(schema.labels(fit, "graph").columns):
        lines.append(f"Covariates: {listing(covariates)}")
    if "loadings" in fit.data_vars:
        lines += ["", _components(fit).to_string(index=False, max_rows=_MOST_ROWS)]
    return "\n".join(lines)


def is_likelihood(fit: xr.Dataset) -> bool:
    """Then its residuals and energies are deviances."""
    return schema.settings(fit).get("loss", "squared") != "squared"


def _outcome(fit: xr.Dataset) -> str:
    passes, loss = fit.attrs["passes"], fit.attrs.get("relative_loss")
    state = "converged" if fit.attrs["converged"] else "NOT converged"
    counted = f"{passes} {'pass' if passes == 1 else 'passes'}, {state}"
    meaning = " of the deviance that density alone leaves" * is_likelihood(fit)
    return counted if loss is None else f"Relative loss: {loss:.5f}{meaning} ({counted})"


def _components(fit: xr.Dataset) -> pd.DataFrame:
    loadings, names = fit["loadings"].values, schema.vertex_names(fit).to_numpy()
    leaders = JointModel.from_dataset(fit, with_mean=False).leading_vertices(3)
    means, sds = loadings.mean(axis=0), loadings.std(axis=0)
    means[np.abs(means) < 1e-4 * sds] = 0  # what centring leaves is rounding
    table = {
        "component": fit["component"].values,
        "mean loading": [f"{value:.4g}" for value in means],
        "sd": [f"{value:.4g}" for value in sds],
    }
    roles = ["sources", "targets"] if len(leaders) == 2 else ["vertices"]
    for role, side in zip(roles, leaders, strict=True):
        table[f"top {role}"] = [listing(names[top]) for top in side]
    if "loss_curve" in fit.data_vars:
        table["loss"] = [f"{value:.5f}" for value in fit["loss_curve"].values[: len(means)]]
    return pd.DataFrame(table)
