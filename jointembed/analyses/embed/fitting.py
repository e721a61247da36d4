"""From a collection and settings to a fitted model, and from a model to new graphs' features."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed.settings import JOINT_METHODS, EmbedSettings
from jointembed.errors import InputError
from jointembed.graphs import Graphs
from jointembed.graphs.observations import Observer
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.passes import NO_CHECKPOINT, Arrays, Checkpoint, Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures
from jointembed.models.baselines import Eigenmap, Mase, Omnibus, Pca
from jointembed.models.bernoulli import BernoulliModel
from jointembed.models.joint import JointModel
from jointembed.models.least_squares import Entries, Objective
from jointembed.models.likelihood import LikelihoodModel
from jointembed.models.model import Embedding, Model
from jointembed.models.poisson import PoissonModel
from jointembed.solvers import baselines, folds, joint, likelihood
from jointembed.solvers.solver import Options, measure, require_signal

# Each method's model, and the solver that gives the model's variables.
METHODS: dict[str, tuple[type[Model], Callable]] = {
    "joint": (JointModel, joint.solve),
    "greedy": (JointModel, joint.solve),
    "mase": (Mase, baselines.mase),
    "omnibus": (Omnibus, baselines.omnibus),
    "eigenmap": (Eigenmap, baselines.eigenmap),
    "pca": (Pca, baselines.pca),
}
LIKELIHOODS: dict[str, type[LikelihoodModel]] = {
    "bernoulli": BernoulliModel,
    "poisson": PoissonModel,
}
_SYMMETRIC_METHODS = ("mase", "omnibus", "eigenmap")
_MOST_POSITIONS = 2**28


class Fit(NamedTuple):
    model: Model
    embedding: Embedding
    passes: int
    converged: bool
    loss_curve: np.ndarray | None = None  # the relative loss at d = 1, 2, ...


def fit(graphs: Graphs, settings: EmbedSettings, checkpoint: Checkpoint = NO_CHECKPOINT) -> Fit:
    """Learn the model that the settings name, and embed the graphs in it."""
    _check_sizes(graphs, settings)
    passes = graphs.passes(checkpoint=checkpoint)
    preparation = Preparation(settings.weights, settings.diagonal == "fit")
    preparation = _on_device(preparation, graphs, settings.device)
    if settings.centred:
        preparation = preparation.centred(passes)
    if settings.loss in LIKELIHOODS:
        return _by_likelihood(graphs, passes, preparation, settings)
    options = solver_options(settings)
    kind, solve = METHODS[settings.method]
    shared: dict[str, Any] = {"vertices": graphs.vertices[[]], "preparation": preparation}
    if settings.method in JOINT_METHODS:
        # Its solver measures and embeds the graphs within passes that it makes anyway.
        (components, projection, converged), measures, curve = solve(passes, preparation, options)
        found = JointModel.of_vectors(components, graphs.directed, **shared)
        return Fit(found, found.embedding(measures, projection), passes.count, converged, curve)
    passes = passes.over(preparation)
    measures = passes.step(Measures, partial(passes, measure))
    require_signal(measures, preparation)
    variables, converged = solve(passes, preparation, options)
    model = kind(directed=graphs.directed, **shared, **variables)
    return Fit(model, passes(model.embed), passes.count, converged)


def can_share_passes(graphs: Graphs, settings: EmbedSettings) -> bool:
    """Whether `without_each_fold` applies. Centred fits would each need blocks of their own."""
    plain = settings.loss == "squared" and not settings.centred
    return plain and folds.can_share(graphs.passes(), solver_options(settings))


def without_each_fold(
    graphs: Graphs, settings: EmbedSettings, numbers: np.ndarray, checkpoint: Checkpoint
) -> Iterator[Arrays | None]:
    """For each fold, all graphs' `features` in a fit without it, and whether that `converged`.

    None stands for a fold that needs a fit of its own.
    """
    passes, options = graphs.passes(checkpoint=checkpoint), solver_options(settings)
    preparation = Preparation(settings.weights, settings.diagonal == "fit")
    preparation = _on_device(preparation, graphs, settings.device)
    entries = Entries(preparation.diagonal, graphs.directed)
    for found in folds.solve(passes, preparation, options, numbers):
        if found is None:
            yield None
            continue
        components, turn = joint.presented(found.solution, entries)
        features = found.loadings @ turn @ Objective(components, entries).root
        yield {"features": features, "converged": found.solution.converged}


def solver_options(settings: EmbedSettings) -> Options:
    return Options(*(getattr(settings, name) for name in Options._fields))


def _by_likelihood(
    graphs: Graphs, passes: Passes, preparation: Preparation, settings: EmbedSettings
) -> Fit:
    """The graphs' own parameters are then found as `project` finds those of new graphs."""
    observer = Observer(settings.weights, settings.loss == "bernoulli", preparation.torch_device)
    totals = likelihood.totals(passes, observer)
    observer = observer.suited(totals, passes)
    passes = passes.over(observer, nbytes=observer.nbytes(totals, passes))
    found = likelihood.solve(
        passes, totals, observer, solver_options(settings), settings.vertex_effects
    )
    shared = {"vertices": graphs.vertices[[]], "preparation": preparation}
    model = found.objective.model(found.parameters, **shared)
    return Fit(model, passes(model.embed), passes.count, found.converged)


def model_of(result: xr.Dataset) -> Model:
    """That of a fit, or the one that a regression or classification took from its fit."""
    settings = schema.embedding_settings(result)
    kind = LIKELIHOODS.get(settings.get("loss", ""), METHODS[settings["method"]][0])
    return kind.from_dataset(result)


def project(model: Model, graphs: Graphs, device: str = "cpu") -> Embedding:
    """One pass over graphs whose vertices are the model's, in its order."""
    passes, preparation = graphs.passes(), _on_device(model.preparation, graphs, device)
    if isinstance(model, LikelihoodModel):
        observer = model.observer(preparation.torch_device, graphs.sparse)
        return passes.over(observer, keep=False)(model.embed)
    if isinstance(model, JointModel):
        preparation = replace(preparation, packed=joint.sketch_fits(passes, model.n_components))
        if preparation.edgewise and (pieces := passes.in_pieces()).split:
            return model.assembled(pieces.over(preparation, keep=False)(model.edge_sums))
    elif device != "cpu":
        raise InputError(f"'device = {device}' does not apply to a baseline. Leave it out.")
    return passes.over(preparation, keep=False)(model.embed)


def in_vertex_order(graphs: Graphs, names: pd.Index) -> Graphs:
    """Graphs whose vertices have just these names, in this order. Others stay as they are."""
    wanted, present = names.astype(str), graphs.vertices.index.astype(str)
    if wanted.equals(present) or len(wanted) != len(present) or set(wanted) != set(present):
        return graphs
    placed = graphs.edgewise(methodcaller("placed", wanted.get_indexer(present), len(wanted)))
    return replace(placed, vertices=graphs.vertices.iloc[present.get_indexer(wanted)])


def _on_device(preparation: Preparation, graphs: Graphs, device: str) -> Preparation:
    if device == "cuda" and graphs.sparse:
        raise InputError("--device cuda is for dense collections. Use --device cpu for this one.")
    return replace(preparation, torch_device=None if device == "cpu" else device)


def _check_sizes(graphs: Graphs, settings: EmbedSettings) -> None:
    m, n, d, method = len(graphs), graphs.n_vertices, settings.n_components, settings.method
    if m < 2:
        raise InputError(f"Embedding needs at least two graphs, and there is {m}. Add more graphs.")
    if n < 2:
        raise InputError(f"Embedding needs at least two vertices, and there is {n}.")
    if graphs.directed and method in _SYMMETRIC_METHODS:
        raise InputError(
            f"{method} needs undirected graphs. Use joint, greedy or pca, or import the graphs "
            "with --symmetrize in place of --directed."
        )
    limits = {"pca": min(m - 1, n_pairs(n, graphs.directed, loops=False)), "eigenmap": n - 1}
    most = limits.get(method, min(n, n_pairs(n, graphs.directed, settings.diagonal == "fit")))
    if d != "auto" and d > most:
        raise InputError(
            f"{d} components are too many for {m} graphs on {n} vertices. Use -d {most} or less."
        )
    if method in ("omnibus", "eigenmap") and m * n * int(d) > _MOST_POSITIONS:
        raise InputError(
            f"{method} gives {d} numbers for every vertex of every graph, and here that is over "
            f"its limit of {_MOST_POSITIONS:,}. Use joint or mase."
        )
    if method in ("mase", "omnibus") and settings.center and graphs.sparse:
        raise InputError(f"{method} would make centred sparse graphs dense. Leave out --center.")
