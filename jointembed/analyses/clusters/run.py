"""`cluster_graphs`."""

import json
from itertools import combinations
from typing import Any, Literal

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment

from jointembed import schema
from jointembed.analyses.clusters import number
from jointembed.analyses.clusters.positions import Map, map_of, side_by_side
from jointembed.analyses.clusters.settings import ClusterGraphsSettings
from jointembed.analyses.inference.leaders import Leaders, largest_first
from jointembed.analyses.inference.sample import Sample, covariates_of, select, with_measures
from jointembed.analyses.request import Request, source_of, takes
from jointembed.design import linear
from jointembed.design.columns import Columns, names_sites
from jointembed.design.settings import TOTAL_WEIGHT
from jointembed.design.terms import Terms
from jointembed.errors import InputError
from jointembed.features.shapes import Shapes, shapes_of
from jointembed.formats.objects import as_graphs
from jointembed.graphs.whitening import incidence
from jointembed.solvers.kmeans import by_size, kmeans, nearest_centre

_FEWEST_GRAPHS = 3
_RESAMPLES = 40
# Clusters whose volumes differ by this factor could differ for that reason alone. They must then
# differ in plain shares too, by so many standard errors, among at most so many graphs of each.
_VOLUME_FACTOR, _LEAST_Z, _MOST_COMPARED = 1.25, 4, 300


@takes(ClusterGraphsSettings)
def cluster_graphs(
    graphs: Any, n_clusters: int | Literal["auto"] = "auto", **options: Any
) -> xr.Dataset:
    """Group the graphs by their shape, and not by their size.

    Parameters
    ----------
    graphs : Graphs, path, array or list
        Anything that `embed` takes.

    Returns
    -------
    xarray.Dataset
        It holds `cluster(graph)`, `stability(graph)` and the map `position(graph, axis)`. Along
        `cluster_number` are the vertices and edges that set each cluster apart.

    Examples
    --------
    >>> int(je.cluster_graphs(je.simulate_sbm(graphs=12, vertices=20))["n_clusters"])
    1
    """
    request = Request(ClusterGraphsSettings, {"n_clusters": n_clusters, **options}, graphs)
    settings, collection = request.settings, as_graphs(graphs)
    if not collection.ids.is_unique:
        raise InputError("Some of these graphs have the same id. Give each graph once.")
    covariates = covariates_of(collection.covariates, request)
    ignored = Columns(covariates).stored_names(settings.ignore)
    sites = [name for name in covariates if name not in ignored and names_sites(covariates[name])]
    blank = xr.Dataset({TOTAL_WEIGHT: ("graph", np.zeros(len(collection)))})
    sample = select(blank, covariates, [*settings.adjust, *sites], settings.where)

    with request.runner_over(collection) as runner:
        chosen = collection.on(runner).take(collection.ids.get_indexer(sample.covariates.index))
        shapes = shapes_of(chosen, settings.weights)
        if shapes is None or len(shapes.used) < _FEWEST_GRAPHS:
            raise InputError(f"Clustering needs at least {_FEWEST_GRAPHS} graphs with edges.")
        plain = shapes if shapes.weights == "raw" else shapes_of(chosen, "raw")
    assert plain is not None
    sample = sample.without({"no edge": shapes.volumes == 0})
    adjusted, basis = _adjustment(sample, shapes, sites, settings)

    def without_covariates(of_graphs: Shapes) -> list[np.ndarray]:
        return [
            linear.residuals(view, basis).astype(np.float32) + view.mean(0)
            for view in of_graphs.views
        ]

    views, plain_views = without_covariates(shapes), without_covariates(plain)
    graph_map = map_of(side_by_side(views))
    variables, labels = _clusters(graph_map, shapes.sizes, plain_views, settings)
    variables["volume"] = "graph", shapes.volumes[shapes.used]
    if labels.max() > 0:
        in_own_units = plain_views[0] * np.median(shapes.sizes)
        leaders = _leaders(shapes, views[0], in_own_units, labels, settings.top)
        variables |= leaders.variables(collection.vertices.index.to_numpy(), ("cluster_number",))

    result = xr.Dataset(variables)
    counted = [
        dim for dim in ("axis", "vertex_rank", "edge_rank", "candidate") if dim in result.dims
    ]
    result = result.assign_coords({dim: np.arange(result.sizes[dim]) + 1 for dim in counted})
    result = result.assign_coords(cluster_number=np.arange(labels.max() + 1))
    result = schema.with_labels(result, "graph", sample.covariates)
    result = schema.with_labels(result, "vertex", collection.vertices).assign_attrs(
        adjusted=json.dumps(adjusted),
        dropped=json.dumps(sample.dropped),
        weights=shapes.weights,
        warnings="[]",
    )
    return request.finish("clusters", result, source_of(collection))


def _adjustment(
    sample: Sample, shapes: Shapes, sites: list[Any], settings: ClusterGraphsSettings
) -> tuple[list[str], np.ndarray]:
    """The covariates to adjust for, and an orthonormal basis (graph, term) of their terms."""
    table = with_measures(sample.covariates, {TOTAL_WEIGHT: shapes.volumes[shapes.used]})
    columns = Columns(table, settings.classes, settings.numbers)
    asked = columns.stored_names(settings.adjust)
    varying = [str(name) for name in sites if name not in asked and table[name].nunique() > 1]
    names = [*dict.fromkeys(settings.adjust), *varying]
    basis = linear.basis(Terms.of(columns, names, len(table)).table.to_numpy(float))
    if len(table) - basis.shape[1] < _FEWEST_GRAPHS - 1:
        raise InputError(
            f"Adjusting for {', '.join(names)} leaves nothing of {len(table):,} graphs to cluster. "
            "Adjust for less."
        )
    return names, basis


def _clusters(
    graph_map: Map,
    sizes: np.ndarray,
    plain_views: list[np.ndarray],
    settings: ClusterGraphsSettings,
) -> tuple[dict[str, Any], np.ndarray]:
    """Some variables of the result, and each graph's cluster."""
    rng = np.random.default_rng(settings.seed)
    # An axis counts as far as it is more than noise. Thin graphs only join the nearest cluster.
    axis_weights = np.sqrt(graph_map.signal_shares)
    points, is_reliable = graph_map.positions * axis_weights, graph_map.is_reliable

    variables: dict[str, Any] = {}
    if settings.n_clusters == "auto":
        gaps = number.gaps(points[is_reliable], rng)
        variables["gap"] = "candidate", gaps.values
        plain = side_by_side(plain_views)
        proposed = (by_size(nearest_centre(points, centres)) for centres in gaps.best_first)
        accepted = (labels for labels in proposed if _differ_beyond_size(labels, sizes, plain))
        labels = next(accepted, np.zeros(len(points), int))
    elif settings.n_clusters > len(points):
        raise InputError(
            f"{settings.n_clusters:,} clusters are too many for {len(points):,} graphs. Lower -k."
        )
    else:
        fitted = points[is_reliable] if is_reliable.sum() >= settings.n_clusters else points
        centres, _ = kmeans(fitted, settings.n_clusters, rng, n_starts=20)
        labels = by_size(nearest_centre(points, centres))

    spreads = np.sqrt(graph_map.noise)[:, None] * axis_weights
    return variables | {
        "cluster": ("graph", labels),
        "stability": ("graph", _stability(points, spreads, is_reliable, labels, rng)),
        "position": (("graph", "axis"), graph_map.positions),
        "n_clusters": labels.max() + 1,
    }, labels


def _differ_beyond_size(labels: np.ndarray, sizes: np.ndarray, plain: np.ndarray) -> bool:
    """With more events, the roots of rare pairs' counts grow faster than those of busy pairs.

    Plain shares do not bend so. They are compared by Chen and Qin's two-sample test.
    """
    for one, other in combinations(range(labels.max() + 1), 2):
        members = [np.flatnonzero(labels == each)[:_MOST_COMPARED] for each in (one, other)]
        if abs(np.log(np.median(sizes[members[0]]) / np.median(sizes[members[1]]))) < np.log(
            _VOLUME_FACTOR
        ):
            continue
        if min(map(len, members)) < 2:
            return False
        first, second = (plain[each].astype(float) for each in members)
        squared_distance = -2 * first.mean(axis=0) @ second.mean(axis=0)
        spread = 0.0
        for rows in (first, second):
            is_other = ~np.eye(len(rows), dtype=bool)
            squared_distance += (rows @ rows.T)[is_other].mean()
            centred = rows - rows.mean(axis=0)
            noise = (centred @ centred.T)[is_other]
            spread += np.sqrt(2) * noise.std() / len(rows)
        if squared_distance < _LEAST_Z * spread:
            return False
    return True


def _stability(
    points: np.ndarray,
    spreads: np.ndarray,
    is_reliable: np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Cluster a bootstrap sample of the graphs again, and place each graph with fresh noise."""
    k = labels.max() + 1
    if k == 1:
        return np.ones(len(labels))
    n_kept = np.zeros(len(labels))
    for _ in range(_RESAMPLES):
        drawn = rng.choice(np.flatnonzero(is_reliable), is_reliable.sum())
        centres, _ = kmeans(points[drawn], k, rng, n_starts=3)
        again = nearest_centre(points + spreads * rng.standard_normal(points.shape), centres)
        shared = np.bincount(labels * k + again, minlength=k * k).reshape(k, k)
        _, counterparts = linear_sum_assignment(shared, maximize=True)
        n_kept += again == counterparts[labels]
    return n_kept / _RESAMPLES


def _leaders(
    shapes: Shapes, transformed: np.ndarray, plain: np.ndarray, labels: np.ndarray, top: int
) -> Leaders:
    """Each cluster against all other graphs, from two tables (graph, pair)."""
    pairs, space = shapes.pairs, shapes.pairs.space
    by_cluster = []
    for cluster in range(labels.max() + 1):
        is_member = labels == cluster
        contrast = np.where(is_member, 1 / is_member.sum(), -1 / np.sum(~is_member))
        differences = contrast @ plain
        gains = space.by_vertex(space.sides(differences @ incidence(pairs)))
        vertices = space.leading_vertices(gains, top)
        best = largest_first(contrast @ transformed)[:top]
        ends = space.vertices_at(*pairs[best].ends)
        by_cluster.append(
            (vertices, np.take_along_axis(gains, vertices, 1), *ends, differences[best])
        )
    return Leaders(*map(np.array, zip(*by_cluster, strict=True)))
