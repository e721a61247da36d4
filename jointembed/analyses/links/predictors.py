"""Every method by name, and what those that see all graphs learn from the collection first."""

import json
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import xarray as xr

from jointembed.analyses.links import heuristics, methods
from jointembed.analyses.links.methods import Prediction, Unpredictable
from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.split import Split
from jointembed.analyses.links.training import Training
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Arrays, Checkpoint

_HEURISTICS = {
    "degree": heuristics.degree,
    "adamic-adar": heuristics.adamic_adar,
    "katz": heuristics.katz,
}
_FACTORISATIONS = {"svd": methods.svd, "nmf": methods.nmf}
_BY_GRAPH = ("loadings", "intercepts", "vertex_effects")


@dataclass(frozen=True, eq=False)
class Predictors:
    """Under one split. A `graph` is a position among the graphs that this was cut to."""

    top: int
    truth: xr.Dataset
    counts: methods.PairCounts | None
    fits: dict[tuple[str, int], Arrays] = field(default_factory=dict)  # by method and rank

    @classmethod
    def learnt(
        cls,
        names: set[str],
        graphs: Graphs,
        keys: np.ndarray,
        split: Split,
        settings: LinkSettings,
        checkpoint: Checkpoint,
        step: str,
    ) -> "Predictors":
        hidden = split.hidden(graphs, keys)
        counts = methods.PairCounts.of(hidden) if names & {"mean", "joint"} else None
        fitters = {
            "joint": partial(methods.fit_jointly, hidden, seed=settings.seed),
            "bernoulli": partial(methods.fit_bernoulli, graphs, keys, split, settings),
        }
        fits = {
            (name, rank): checkpoint.remember(f"{step}-{name}-{rank}", partial(fitter, rank))
            for name, fitter in fitters.items()
            for rank in settings.ranks
            if name in names
        }
        simulation = json.loads(graphs.attrs.get("simulation", "{}"))
        truth = graphs.truth if "truth" in names else xr.Dataset()
        return cls(settings.top, truth.assign_attrs(edges=simulation.get("edges")), counts, fits)

    def part(self, graphs: slice) -> "Predictors":
        """What a worker needs for these graphs."""
        fits = {
            run: {name: each[graphs] if name in _BY_GRAPH else each for name, each in fit.items()}
            for run, fit in self.fits.items()
        }
        return replace(self, truth=self.truth.isel(graph=graphs, missing_dims="ignore"), fits=fits)

    def predict(self, method: str, rank: int, graph: int, training: Training) -> Prediction:
        """By any method but `sgd`, which trains many graphs at once, and `stack`."""
        if method in _HEURISTICS:
            return _HEURISTICS[method](training)
        if method in _FACTORISATIONS:
            require_edges(training)
            return _FACTORISATIONS[method](training, rank)
        if method == "truth":
            return methods.truth(self.truth, graph, training.directed)
        if "reason" in (fit := self.fits.get((method, rank), {})):
            raise Unpredictable(f"the {method} fit failed: {fit['reason']}")
        if method == "bernoulli":
            return methods.bernoulli(fit, graph, training.directed)
        assert self.counts is not None
        if method == "mean":
            return methods.mean(self.counts, training, self.top)
        return methods.joint(self.counts, fit, graph, training, self.top)


def require_edges(training: Training) -> None:
    if not training.n_edges:
        raise Unpredictable("there are no edges to train on")
