"""A fit's finding and methods, for the page."""

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed.summary import is_likelihood
from jointembed.formats.account import count
from jointembed.models.joint import JointModel
from jointembed.reports import wording
from jointembed.reports.parts import Finding

_METHODS = {
    "joint": "Joint Embedding (arXiv:1703.03862)",
    "greedy": "Joint Embedding (arXiv:1703.03862), fitted one component at a time,",
    "mase": "multiple adjacency spectral embedding (MASE)",
    "omnibus": "omnibus embedding",
    "eigenmap": "Laplacian eigenmaps",
    "pca": "principal component analysis of the pairs",
}
_LOSSES = {"squared": "least squares", "bernoulli": "Bernoulli", "poisson": "Poisson"}
_OPTIONS = {
    "center": "the mean graph subtracted",
    "debias": "a correction for the bias from edge noise",
    "vertex_effects": "an intercept for each vertex of each graph",
}


def finding(fit: xr.Dataset) -> Finding:
    settings, loss = schema.embedding_settings(fit), fit.attrs.get("relative_loss", np.nan)
    if "energy" in fit.data_vars and (energy := float(fit["energy"].sum())):
        loss = float(fit["residual"].sum()) / energy  # of these graphs, if some were left out
    size = "component" if "components" in fit.data_vars else "feature"
    # The loss is that of the whole model, even if some components were picked from it.
    terms = count(fit.sizes["feature"], size) + " of an earlier fit" * bool(
        fit.attrs.get("projected")
    )
    graphs = count(fit.sizes["graph"], "directed " * bool(fit.attrs.get("directed")) + "graph")
    whole = "the sum of squares"
    if is_likelihood(fit):
        whole = "the deviance that density alone leaves"
    elif settings.get("center") or fit.attrs["method"] == "pca":
        whole = "the variation about the mean graph"
    if np.isnan(loss):
        answer = f"{terms} were computed for {graphs}."
    elif loss > 1:
        answer = f"With {terms}, the loss on {graphs} is {loss:.3g} times {whole}."
    else:
        model = "A Bernoulli model with" if settings.get("loss") == "bernoulli" else "A model with"
        answer = f"{model} {terms} accounts for {1 - loss:.1%} of {whole} in {graphs}."
    evidence = []
    if "components" in fit.data_vars:
        sides = JointModel.from_dataset(fit, with_mean=False).sides[:, :, 0]
        leaders = wording.leaders(wording.vertex_names(fit), sides)
        evidence.append(f"Component {fit['component'].values[0]} is led by {leaders}.")
    if not fit.attrs["converged"]:
        evidence.append("The fit did not converge.")
    return Finding(answer, [*evidence, "This describes the graphs, and tests nothing."])


def methods(fit: xr.Dataset) -> list[str]:
    lines = [method(fit), *wording.chosen_graphs(schema.settings(fit))]
    if fit.attrs.get("projected"):
        graphs = count(fit.sizes["graph"], "graph")
        lines.append(f"The embedding was then held fixed, and applied to {graphs}.")
    return lines


def method(result: xr.Dataset) -> str:
    """One sentence on the embedding: the same for a fit, and for what was made from it."""
    settings = schema.embedding_settings(result)
    loss, size = settings.get("loss", "squared"), settings["n_components"]
    joint = settings["method"] in ("joint", "greedy")
    choices = [wording.transforms(settings["weights"])]
    if joint:
        choices.append(_LOSSES[loss] + " likelihood with penalties" * (loss != "squared"))
        choices.append(f"self-loops {'fitted' if settings['diagonal'] == 'fit' else 'left out'}")
    choices += [text for key, text in _OPTIONS.items() if settings.get(key)]
    if settings.get("restarts"):
        choices.append(count(settings["restarts"], "further random start"))
    if size == "auto":
        size = (
            f"a number of components chosen at the loss's elbow, up to {settings['max_components']}"
        )
    else:
        size = count(size, "component" if joint else "dimension")
    return (
        f"The graphs were embedded by {_METHODS[settings['method']]} with {size} "
        f"({'; '.join(choices)}; seed {settings['seed']})."
    )
