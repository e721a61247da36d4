"""Joint Embedding from start to result: choose the search, choose d, and lay out the fit."""

from dataclasses import replace

import numpy as np
import xarray as xr

from jointembed.blocks import n_pairs
from jointembed.checkpoint import Arrays, Checkpoint
from jointembed.embedding.data import Data
from jointembed.embedding.diagnosis import diagnose
from jointembed.embedding.direct_search import DirectSearch
from jointembed.embedding.elbow import elbow
from jointembed.embedding.objective import NO_RIDGE, Model, component_gram, with_fixed_signs
from jointembed.embedding.preparation import Preparation
from jointembed.embedding.search import Search, Solution
from jointembed.embedding.sketch_search import SketchSearch
from jointembed.errors import InputError, listing
from jointembed.graphs import Graphs
from jointembed.settings.embedding import EmbedSettings

# The most matrix entries in a sketch. Sparse collections allow only a small, fixed cost.
DENSE_SKETCH_ENTRIES = 2**27
SPARSE_SKETCH_ENTRIES = 2**23


def fit_joint_embedding(
    graphs: Graphs, preparation: Preparation, settings: EmbedSettings, checkpoint: Checkpoint
) -> xr.Dataset:
    d = settings.n_components
    if d == "auto":
        d = max(1, min(settings.max_components, graphs.n_vertices // 2))
    search = _search(graphs, preparation, settings, checkpoint, d)
    curve = None
    if settings.n_components == "auto":
        solution, curve = _at_elbow(search, d)
    else:
        solution = search.greedy(d) if settings.method == "greedy" else search.joint(d)

    components, found = with_fixed_signs(solution.components), dict(solution.found)
    if settings.method == "joint":
        components, found = _strongest_first(components, found, preparation.diagonal)
    result = _dataset(graphs, preparation, components, {**search.measures, **found})
    if curve is None and settings.method == "greedy":
        curve = 1 - found["curve"] / search.total
    if curve is not None:
        result["loss_curve"] = xr.DataArray(
            curve.clip(min=0), coords={"n_components": np.arange(1, len(curve) + 1)}
        )
    result.attrs |= {"passes": search.data.passes.count, "converged": bool(solution.converged)}
    gram = component_gram(components, components, preparation.diagonal)
    result.attrs["warnings"] += diagnose(result, gram)
    return result


def project_joint_embedding(
    fitted: xr.Dataset, graphs: Graphs, preparation: Preparation
) -> xr.Dataset:
    components = fitted["components"].transpose("vertex", "component").values
    packed = _sketch_fits(graphs, components.shape[1])
    data = Data(graphs, replace(preparation, packed=packed), keep=False)
    found = data.visit(Model(components, preparation.diagonal), measures=True)
    result = _dataset(graphs, preparation, components, found)
    return result.assign_attrs(passes=1, converged=bool(fitted.attrs["converged"]))


def _sketch_fits(graphs: Graphs, d: int) -> bool:
    entries = (3 * d + 1) * graphs.n_vertices**2
    return entries <= (SPARSE_SKETCH_ENTRIES if graphs.sparse else DENSE_SKETCH_ENTRIES)


def _search(
    graphs: Graphs,
    preparation: Preparation,
    settings: EmbedSettings,
    checkpoint: Checkpoint,
    d: int,
) -> Search:
    if _sketch_fits(graphs, d):
        search = SketchSearch(Data(graphs, preparation), settings, checkpoint, d)
        # A sketch fills gaps from all d components, so its greedy fits would not be nested.
        if settings.method == "greedy" and search.has_gaps:
            return DirectSearch(search.data, settings, checkpoint)
        return search
    if settings.debias:
        raise InputError(
            f"--debias keeps several values for every pair, and {graphs.n_vertices:,} vertices "
            "are too many for that. Leave it out, or ask for fewer components."
        )
    data = Data(graphs, replace(preparation, packed=False), bare=True)
    return DirectSearch(data, settings, checkpoint)


def _at_elbow(search: Search, most: int) -> tuple[Solution, np.ndarray]:
    """The fit at the elbow, and the loss curve."""
    if search.settings.method == "greedy":
        longest = search.greedy(most)
        curve = 1 - longest.found["curve"] / search.total
        components = longest.components[:, : elbow(curve)]
        found = search.data.visit(Model(components, search.diagonal))
        return Solution(components, found, longest.converged), curve
    fits = search.grown(most)
    curve = 1 - search.data.gains([Model(fit, search.diagonal) for fit in fits]) / search.total
    d = elbow(curve)
    solution = search.joint(d, start=fits[d - 1])
    curve[d - 1] = 1 - solution.found["curve"][-1] / search.total
    return solution, curve


def _strongest_first(
    components: np.ndarray, found: Arrays, diagonal: bool
) -> tuple[np.ndarray, Arrays]:
    lengths = component_gram(components, components, diagonal).diagonal()
    order = np.argsort(-lengths * (found["loadings"] ** 2).sum(axis=0), kind="stable")
    return components[:, order], {**found, "loadings": found["loadings"][:, order]}


def _dataset(
    graphs: Graphs, preparation: Preparation, components: np.ndarray, found: Arrays
) -> xr.Dataset:
    n, d = components.shape
    gram = component_gram(components, components, preparation.diagonal) + NO_RIDGE * np.eye(d)
    energy = found["energy"]
    residual = np.maximum(energy - found["gain"], 0)
    numbers = np.arange(1, d + 1)
    result = xr.Dataset(
        {
            "loadings": (("graph", "component"), found["loadings"]),
            "components": (("vertex", "component"), components),
            "features": (("graph", "feature"), found["loadings"] @ np.linalg.cholesky(gram)),
            "residual": ("graph", residual),
            "energy": ("graph", energy),
            "total_weight": ("graph", found["total_weight"]),
        },
        coords={"component": numbers, "feature": numbers},
        attrs={"relative_loss": float(residual.sum() / (energy.sum() or 1)), "warnings": []},
    )
    unseen = n_pairs(n if preparation.diagonal else n - 1) - found["missing"] < d
    if unseen.any():
        result["undetermined"] = "graph", unseen
        result.attrs["warnings"].append(
            f"Too few pairs are observed to fix the loadings of {listing(graphs.ids[unseen])}. "
            "`regress` and `classify` drop such graphs; leave them out of other analyses."
        )
    return graphs.label(result)
