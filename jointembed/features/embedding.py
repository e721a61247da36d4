"""An embedding as a feature map: from a collection and settings to a model, and to features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.errors import InputError
from jointembed.features.feature_map import FeatureMap
from jointembed.features.settings import EmbedSettings
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.observations import Observer
from jointembed.graphs.passes import NO_CHECKPOINT, Arrays, Checkpoint, Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures
from jointembed.models.bernoulli import BernoulliModel
from jointembed.models.joint import JointModel
from jointembed.models.least_squares import Entries, SquaredLoss
from jointembed.models.likelihood import LikelihoodModel
from jointembed.models.model import Embedding, Model
from jointembed.models.poisson import PoissonModel
from jointembed.solvers import folds, joint, likelihood
from jointembed.solvers.baselines import BASELINES
from jointembed.solvers.rounds import StopReason
from jointembed.solvers.sketch import sketch_suits
from jointembed.solvers.solver import SolverOptions, measure, require_signal

# Some baselines give numbers for every vertex of every graph. So many take 2 GB.
_MOST_POSITIONS = 2**28


LIKELIHOODS: dict[str, type[LikelihoodModel]] = {
    "bernoulli": BernoulliModel,
    "poisson": PoissonModel,
}


class FitRecord(NamedTuple):
    """What a fit learnt of its own graphs on the way, and how it went."""

    embedding: Embedding
    passes: int
    converged: bool
    loss_curve: np.ndarray | None = None  # the relative loss at d = 1, 2, ...


@dataclass(frozen=True, eq=False)
class EmbeddingMap(FeatureMap[Embedding]):
    """Transforms each graph's weights, and then embeds it in the model that the settings name.

    Examples
    --------
    >>> fitted = EmbeddingMap(EmbedSettings(n_components=2)).fit(graphs.take(range(20)))
    >>> fitted.record.embedding.features.shape
    (20, 2)
    >>> fitted.transform(graphs.take([20, 21, 22])).features.shape
    (3, 2)
    """

    settings: EmbedSettings
    _model: Model | None = None
    _record: FitRecord | None = None

    @property
    def model(self) -> Model:
        assert self._model is not None, "the map has not been fitted"
        return self._model

    @property
    def record(self) -> FitRecord:
        assert self._record is not None, "only `fit` leaves a record"
        return self._record

    @property
    def weights(self) -> WeightMap:
        return WeightMap(self.settings.weights, self_loops=self.settings.diagonal == "fit")

    def fit(self, graphs: Graphs, checkpoint: Checkpoint = NO_CHECKPOINT) -> Self:
        """Learn the model. The training graphs' own embedding is then in the `record`."""
        settings = self.settings
        _check_sizes(graphs, settings)
        passes = self.weights.transform(graphs).passes(checkpoint=checkpoint)
        preparation = self._preparation(graphs)
        if settings.centred:
            preparation = preparation.centred(passes)
        if settings.loss in LIKELIHOODS:
            fit = _fit_likelihood
        elif settings.method in BASELINES:
            fit = _fit_baseline
        else:
            fit = _fit_least_squares
        model, record = fit(graphs, passes, preparation, settings)
        return replace(self, _model=model, _record=record)

    def transform(self, graphs: Graphs) -> Embedding:
        """One pass: each graph's features and, where the model has them, its loadings."""
        model = self.model
        passes = self.weights.transform(graphs).passes()
        preparation = replace(model.preparation, torch_device=self._torch_device(graphs))
        if isinstance(model, LikelihoodModel):
            observer = model.observer(preparation.torch_device, graphs.sparse)
            return passes.over(observer, keep=False)(model.embed)
        if isinstance(model, JointModel):
            preparation = replace(preparation, packed=sketch_suits(passes, model.n_components))
            pieces = passes.in_pieces()
            if preparation.edgewise and pieces.of_pieces:
                return model.assembled(pieces.over(preparation, keep=False)(model.edge_sums))
        elif self.settings.device != "cpu":
            raise InputError(
                f"'device = {self.settings.device}' does not apply to a baseline. Leave it out."
            )
        return passes.over(preparation, keep=False)(model.embed)

    def to_dataset(self) -> xr.Dataset:
        """What the graphs share, without any graph's own variables."""
        dataset = xr.Dataset(self.model.variables())
        dataset.attrs["embedding_settings"] = self.settings.model_dump_json()
        return schema.with_labels(dataset, "vertex", self.model.vertices)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """The map of a fit, or the one that a regression or classification took from its fit.

        It runs on the CPU, wherever it was fitted.
        """
        settings = EmbedSettings.build(schema.embedding_settings(dataset) | {"device": "cpu"})
        model_class: type[Model] = JointModel
        if settings.loss in LIKELIHOODS:
            model_class = LIKELIHOODS[settings.loss]
        elif settings.method in BASELINES:
            model_class = BASELINES[settings.method].model
        return cls(settings, model_class.from_dataset(dataset))

    def on_device(self, device: str) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"device": device}))

    def can_share_passes(self, graphs: Graphs) -> bool:
        """Whether `without_each_fold` applies. Centred fits would each need blocks of their own."""
        if self.settings.loss != "squared" or self.settings.centred:
            return False
        return folds.can_share(graphs.passes(), solver_options(self.settings))

    def without_each_fold(
        self, graphs: Graphs, fold_of_graph: np.ndarray, checkpoint: Checkpoint
    ) -> Iterator[Arrays | None]:
        """Fit without each fold in turn, in passes that the fits share.

        Gives for each fold all graphs' `features`, and whether the fit `converged`. None stands for
        a fold that needs a fit of its own.
        """
        passes = self.weights.transform(graphs).passes(checkpoint=checkpoint)
        preparation = self._preparation(graphs)
        entries = Entries(graphs.space, preparation.diagonal)
        options = solver_options(self.settings)
        for fit in folds.solve(passes, preparation, options, fold_of_graph):
            if fit is None:
                yield None
                continue
            components, change_of_basis = joint.presented(fit.solution, entries)
            loadings = fit.loadings @ change_of_basis  # (graph, component), as `fit` gives them
            # With the root of the components' Gram matrix, distances are those of fitted graphs.
            features = loadings @ SquaredLoss(components, entries).gram_root
            yield {"features": features, "converged": fit.solution.converged}

    def _preparation(self, graphs: Graphs) -> Preparation:
        return Preparation(self.settings.diagonal == "fit", torch_device=self._torch_device(graphs))

    def _torch_device(self, graphs: Graphs) -> str | None:
        """None stands for NumPy."""
        device = self.settings.device
        if device == "cuda" and graphs.sparse:
            raise InputError(
                "--device cuda is for dense collections. Use --device cpu for this one."
            )
        return None if device == "cpu" else device


def solver_options(settings: EmbedSettings) -> SolverOptions:
    return SolverOptions(**{name: getattr(settings, name) for name in SolverOptions._fields})


def _fit_least_squares(
    graphs: Graphs, passes: Passes, preparation: Preparation, settings: EmbedSettings
) -> tuple[Model, FitRecord]:
    """The solver measures and embeds the graphs within passes that it makes anyway."""
    solution, measures, loss_curve = joint.solve(passes, preparation, solver_options(settings))
    model = JointModel.of_vectors(
        solution.components, graphs.space, vertices=graphs.vertices[[]], preparation=preparation
    )
    embedding = model.embedding(measures, solution.projection)
    return model, FitRecord(embedding, passes.count, solution.converged, loss_curve)


def _fit_likelihood(
    graphs: Graphs, passes: Passes, preparation: Preparation, settings: EmbedSettings
) -> tuple[Model, FitRecord]:
    """The graphs' own parameters are found last, as `transform` finds those of new graphs."""
    observer = Observer(settings.loss == "bernoulli", preparation.torch_device)
    totals = likelihood.totals(passes, observer)
    observer = observer.suited(totals, passes)
    passes = passes.over(observer, nbytes=observer.nbytes(totals, passes))
    solution = likelihood.solve(
        passes, totals, observer, solver_options(settings), settings.vertex_effects
    )
    model = solution.objective.model(
        solution.parameters, vertices=graphs.vertices[[]], preparation=preparation
    )
    converged = solution.stop_reason == StopReason.CONVERGED
    return model, FitRecord(passes(model.embed), passes.count, converged)


def _fit_baseline(
    graphs: Graphs, passes: Passes, preparation: Preparation, settings: EmbedSettings
) -> tuple[Model, FitRecord]:
    baseline = BASELINES[settings.method]
    passes = passes.over(preparation)
    require_signal(passes.step(Measures, partial(passes, measure)), preparation)
    arrays, stop_reason = baseline.solve(passes, preparation, solver_options(settings))
    model = baseline.model(
        vertices=graphs.vertices[[]], space=graphs.space, preparation=preparation, **arrays
    )
    converged = stop_reason == StopReason.CONVERGED
    return model, FitRecord(passes(model.embed), passes.count, converged)


def _check_sizes(graphs: Graphs, settings: EmbedSettings) -> None:
    m, n, space = len(graphs), graphs.n_vertices, graphs.space
    if m < 2:
        raise InputError(f"Embedding needs at least two graphs, and there is {m}. Add more graphs.")
    if n < 2:
        raise InputError(f"Embedding needs at least two vertices, and there is {n}.")
    baseline = BASELINES.get(settings.method)
    if baseline and baseline.symmetric_only and not space.symmetric:
        remedy = "Use joint, greedy or pca"
        if space.directed:
            remedy += ", or import the graphs with --symmetrize in place of --directed"
        raise InputError(
            f"{settings.method} needs undirected graphs, and these are {space.kind}. {remedy}."
        )
    d = settings.n_components
    if d == "auto":
        return

    if baseline and baseline.most_components:
        most = baseline.most_components(m, space)
    else:
        most = min(*space.shape, space.n_pairs(loops=settings.diagonal == "fit"))
    if d > most:
        raise InputError(
            f"{d} components are too many for {m} graphs on {space.size_in_words} vertices. "
            f"Use -d {most} or less."
        )
    if baseline and baseline.embeds_vertices and m * n * d > _MOST_POSITIONS:
        raise InputError(
            f"{settings.method} gives {d} numbers for every vertex of every graph, and here that "
            f"is over its limit of {_MOST_POSITIONS:,}. Use joint or mase."
        )
    if baseline and baseline.needs_matrices and settings.center and graphs.sparse:
        raise InputError(
            f"{settings.method} would make centred sparse graphs dense. Leave out --center."
        )
