"""`communities`."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from jointembed.analyses.communities import block_model, number, ties
from jointembed.analyses.communities.block_model import Grouping
from jointembed.analyses.communities.description import describe
from jointembed.analyses.communities.settings import CommunitiesSettings
from jointembed.analyses.communities.starts import Starts, totals
from jointembed.analyses.request import Request, source_of, takes
from jointembed.analyses.selection import narrowed
from jointembed.analyses.series.order import timeline_if_clear
from jointembed.errors import InputError
from jointembed.features.weightings import shape_weights
from jointembed.features.weights import WeightMap
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.graphs.passes import Passes
from jointembed.solvers.kmeans import by_size

# The driver holds several tables of graphs × communities², each of which takes 1 GB at this size.
_MOST_STRENGTHS = 2**27


@takes(CommunitiesSettings)
def communities(
    graphs: Any, n_communities: int | Literal["auto"] = "auto", **options: Any
) -> xr.Dataset:
    """Find the groups that the vertices form, from all graphs together.

    Parameters
    ----------
    graphs : Graphs, path, array or list
        Anything that `embed` takes. Only positive weights are ties.

    Returns
    -------
    xarray.Dataset
        It holds `community(vertex)` and `stability(vertex)`, each graph's
        `strength(graph, community, other_community)`, and `membership(graph, vertex, community)`.
        It can be given as `by` to `associate`, `interpret`, `regress` and `report`.

    Examples
    --------
    >>> blocks = je.simulate_sbm(graphs=5, vertices=60, blocks=3)
    >>> np.bincount(je.communities(blocks)["community"]).tolist()
    [20, 20, 20]
    """
    request = Request(CommunitiesSettings, {"n_communities": n_communities, **options}, graphs)
    settings, collection = request.settings, as_graphs(graphs)
    with request.runner_over(collection) as runner:
        chosen = narrowed(collection, settings.where).on(runner)
        weights = WeightMap(shape_weights(chosen, settings.weights))
        variables, community, degrees = _find(chosen, weights, settings)
        variables |= describe(chosen, community, degrees)

    timeline = timeline_if_clear(chosen.covariates)
    result = xr.Dataset(variables, attrs={"weights": weights.name, "warnings": "[]"})
    result.attrs["time"] = timeline.name
    covariates = timeline.covariates.iloc[np.argsort(timeline.order)]
    result = replace(chosen, covariates=covariates).label(result)
    return request.finish("communities", result, source_of(collection))


def _find(
    graphs: Graphs, weights: WeightMap, settings: CommunitiesSettings
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """Some variables of the result, and each vertex's community and degree."""

    def prepared(hidden: ties.Fold | None) -> Passes:
        # As edges, the weights of a dense collection take three times the room.
        nbytes = graphs.nbytes * (1 if graphs.sparse else 3)
        return graphs.passes().over(partial(ties.prepare, weights, hidden), nbytes=nbytes)

    passes = prepared(None)
    whole = passes(totals)
    has_ties = whole.degrees > 0
    if not has_ties.any():
        raise InputError("The graphs have no edge of positive weight between two vertices.")

    variables: dict[str, Any] = {}
    if settings.n_communities == "auto":
        k, gains = number.choose(prepared, passes, whole, settings.seed)
        variables |= {"hidden_gain": ("candidate", gains), "candidate": np.arange(len(gains)) + 1}
    else:
        k = _checked(settings.n_communities, int(has_ties.sum()), len(graphs))

    labels = np.zeros(graphs.n_vertices, int)
    if k == 1:
        found = Grouping(labels, block_model.group_sums(passes, [labels], 1)[0])
        stability = np.ones(len(labels))
    else:
        starts = Starts.of(passes, whole, k, settings.seed)
        start = starts.best(k, np.random.default_rng(settings.seed))
        found = block_model.refined(passes, start)
        if settings.n_communities == "auto":
            found = number.pruned(passes, found)
        stability = block_model.stability(passes, found, settings.seed)

    community = np.full(len(labels), -1)
    community[has_ties] = by_size(found.labels[has_ties])
    weight = found.sums.sum(axis=(1, 2))
    variables |= {
        "community": ("vertex", community),
        "stability": ("vertex", np.where(has_ties, stability, np.nan)),
        "n_communities": community.max() + 1,
        "modularity": ("graph", found.excess_within / np.where(weight > 0, weight, np.nan)),
    }
    return variables, community, whole.degrees


def _checked(k: int, n_with_ties: int, n_graphs: int) -> int:
    most = min(n_with_ties, int(np.sqrt(_MOST_STRENGTHS / max(n_graphs, 128))))
    if k > most:
        raise InputError(
            f"{k:,} communities are too many for {n_graphs:,} graphs in which {n_with_ties:,} "
            f"vertices have ties. Use -k {most} or less."
        )
    return k
