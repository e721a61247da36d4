"""Is a trait in the graphs, where, and how large?

| Module            | Its job                                                             |
|-------------------|---------------------------------------------------------------------|
| `pair_regression` | Each pair's fit to the covariates, and its slope on a target        |
| `effect_graphs`   | Standardising the graphs, and mixing them by a target               |
| `pair_sets`       | The pairs of a vertex, or between two groups of vertices            |
| `flipping`        | The statistics of the data and of each flip, with those of `shapes` |
| `set_tests`       | The tests of vertices and of groups                                 |
| `combination`     | The tests, and their one p-value                                    |
| `effects`         | Effect sizes, standard errors and shrinkage                         |
| `locations`       | The tables of vertices, groups, edges and clusters                  |
"""

import os
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.associate.combination import TESTS, WHITENED_TESTS, significance
from jointembed.analyses.associate.effect_graphs import EffectGraphs, standardize
from jointembed.analyses.associate.effects import effect_sizes, pair_effects
from jointembed.analyses.associate.flipping import Flipped, FlippedView, check_sets, flip, ratio
from jointembed.analyses.associate.locations import Locations
from jointembed.analyses.associate.pair_regression import PairRegression, regress_pairs
from jointembed.analyses.associate.pair_sets import ALL, PairSets
from jointembed.analyses.associate.set_tests import FamilyTests, family_tests
from jointembed.analyses.associate.settings import AssociateSettings, TableSettings
from jointembed.analyses.associate.tables import table_of
from jointembed.analyses.inference.all_pairs import SurveyedGraphs
from jointembed.analyses.inference.analysis import analyse_collection, is_result
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.inspection import needing_whole_result
from jointembed.analyses.request import Request, protect, takes
from jointembed.design.study import Design
from jointembed.design.targets import Target
from jointembed.errors import InputError, listing
from jointembed.features.pair_tables import ViewPasses, table_passes
from jointembed.features.weightings import Weighting, weighting_of
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs
from jointembed.graphs.groups import VertexGroups
from jointembed.graphs.passes import step_name
from jointembed.store.location import absolute
from jointembed.store.results import ResultOrPath, as_result, write_file
from jointembed.store.tables import to_csv

# Each contrast takes an effect graph in every flip, so time and memory grow with this.
_MOST_CONTRASTS = 100
# A warning names a graph that is this many times as long as the median one. A lower limit would
# name ordinary graphs, where weights have long tails.
_OUTLYING = 8


@takes(AssociateSettings)
def associate(graphs: Any, target: str | Sequence[str], **options: Any) -> xr.Dataset:
    """Test whether each target shows anywhere in the graphs, and find where.

    Two tests add up small changes in all pairs. Five more look for a component, a vertex, an edge,
    a cluster of edges and a change in the total. All are combined on the same flips.

    Parameters
    ----------
    graphs : Graphs, array or path
        The collection: anything that `embed` takes.
    target : str or list of str
        The covariates to test. Each holds numbers or classes, or is an interaction like "dx:sex".

    Returns
    -------
    xarray.Dataset
        It holds `p_value(target)`, `test_p_value(target, test)`, `effect_size(target)`, the
        supervised `component(target, vertex)`, and tables of vertices, groups, edges and clusters
        with p-values, q-values and effects. Directed graphs also give `target_component`, and
        `vertex_direction`: whether a vertex's pairs "out" or "in" change more.

    Examples
    --------
    >>> found = je.associate(graphs, ["score", "kind"], permutations=99)
    >>> found["test_p_value"].shape, found["component"].shape
    ((2, 7), (2, 20))
    """
    request = Request(AssociateSettings, {"target": target, **options}, graphs)
    if is_result(graphs):
        raise InputError("`associate` reads the graphs themselves. Give the collection, not a fit.")
    work = partial(_association, request.settings)
    choose = partial(_weighting, request.settings.weights)
    return analyse_collection(request, "association", work, graphs, choose)


def table(
    result: ResultOrPath,
    of: str = "vertices",
    *,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """List the tests and effects of all an association's vertices, groups or edges.

    Parameters
    ----------
    result : xarray.Dataset, str or path
        A result of `associate`.
    of : {"vertices", "groups", "edges"}, optional
        What each row is about.
    output : str or path, optional
        A CSV file to write.
    overwrite : bool, optional
        Replace an output that jointembed wrote.

    Returns
    -------
    pandas.DataFrame
        A row for each target and each vertex, pair of groups or pair of vertices. Its columns are
        the variables that begin with `vertex_`, `group_` or `pair_`.

    Examples
    --------
    >>> found = je.associate(graphs, "score", permutations=99)
    >>> len(je.table(found, "vertices"))
    20
    """
    settings = TableSettings.build({"of": of})
    if output and not os.fspath(output).lower().endswith(".csv"):
        raise InputError(f"The table is written as CSV. Name the output like {settings.of}.csv.")
    if output:
        protect(absolute(output), result)
    with needing_whole_result():
        rows = table_of(as_result(result, "association"), settings.of)
    if output:
        write_file(to_csv(rows).encode(), absolute(output), overwrite)
    return rows


def _weighting(asked: str, graphs: Graphs) -> Weighting:
    return weighting_of(graphs, [asked]).for_tests()


def _association(
    settings: AssociateSettings, sample: Sample, design: Design, surveyed: SurveyedGraphs
) -> xr.Dataset:
    """Test every target on all pairs, and find where each lives.

    All targets get the same flips, so their p-values can be combined over tests and targets.
    """
    vertices, space = surveyed.graphs.vertices, surveyed.pairs.space
    groups = schema.vertex_groups(vertices, settings.by, space.bipartite)
    sets = PairSets(surveyed.pairs, None if groups is None else VertexGroups.of(groups, space))
    for target in design.targets:
        _check_size(target)
    check_sets(len(sets), settings.permutations, len(design))
    located, on_raw = {}, {}
    for targets in _with_the_same_covariates(design):
        views = _Views(surveyed, sets, design, targets)
        _warn_of_outlier(sample, views.graphs(surveyed.weighting.plain).lengths)
        for target in targets:
            located[target.name] = _locate(views, target)
            if surveyed.weighting.also_on_raw and design.noise_goes_with(target):
                on_raw[target.name] = _flip(views, target, "raw", "raw").null
    by_target = [located[name] for name in settings.targets]

    left_out = WHITENED_TESTS if design.confounded_lengths else ()
    result = significance(np.array([locations.null for locations in by_target]), left_out)
    if on_raw:
        nulls = [on_raw.get(name, located[name].null) for name in settings.targets]
        of_raw = significance(np.array(nulls), left_out)
        for name in ("p_value", "family_p_value"):
            result[name] = np.maximum(result[name], of_raw[name])

    names = vertices.index.to_numpy()
    kept = np.any([locations.varies for locations in by_target], axis=0)
    n_notable = max(locations.n_notable_edges for locations in by_target)
    n_edges = min(max(settings.top, n_notable), int(kept.sum()))
    tables = [locations.dataset(names, kept, settings.top, n_edges) for locations in by_target]
    one_end, other_end = space.vertices_at(*surveyed.pairs.ends)
    wide = [_wide_weights(design, target, surveyed.weighting) for target in design.targets]

    result = result.assign(
        spread_p_value=("target", [design.spread_p_value(target) for target in design.targets]),
        wide_weights=("target", np.array(wide, object)),
        also_on_raw=("target", [name in on_raw for name in settings.targets]),
        pair_from=("pair", names[one_end[kept]]),
        pair_to=("pair", names[other_end[kept]]),
    )
    result = result.merge(xr.concat(tables, "target", data_vars="all"))
    result = result.assign_coords(
        edge_rank=np.arange(result.sizes["edge_rank"]) + 1,
        cluster_rank=np.arange(result.sizes["cluster_rank"]) + 1,
        target=np.array(settings.targets, object),
        bound=np.array(["low", "high"], object),
    )
    result = schema.with_labels(sample.label(result, design), "vertex", vertices)
    result.attrs["weights"] = surveyed.weighting.plain
    return result if groups is None else result.assign_attrs(by=groups.name)


def _check_size(target: Target) -> None:
    if not 0 < len(target.contrasts) <= _MOST_CONTRASTS:
        some = "" if target.class_names is None else f" ({listing(target.class_names, 3)})"
        raise InputError(
            f"'{target.name}' has too many classes{some}: `associate` takes up to "
            f"{_MOST_CONTRASTS}. Merge some, or choose another target."
        )


def _with_the_same_covariates(design: Design) -> list[list[Target]]:
    """The targets in sets that can share their passes. An interaction has covariates of its own."""
    sets: dict[str, list[Target]] = {}
    for target in design.targets:
        sets.setdefault(step_name("covariates", design.covariates_of(target)), []).append(target)
    return list(sets.values())


def _wide_weights(design: Design, target: Target, weighting: Weighting) -> str:
    """The plain ones, where the wide ones would show what is not there.

    Noise shifts the wide weights. And main effects that add up on one scale interact on another, so
    an interaction is tested on the scale in which its effects are given.
    """
    if target.main_effects or design.noise_goes_with(target):
        return weighting.plain
    return weighting.wide


class _Views:
    """The regressions and effect graphs of some targets, by transform. Each is made once."""

    def __init__(
        self, surveyed: SurveyedGraphs, sets: PairSets, design: Design, targets: list[Target]
    ) -> None:
        """The `targets` have the same covariates, so one regression gives the slopes on all."""
        self.surveyed, self.sets, self.design = surveyed, sets, design
        self.basis = design.basis_of(targets[0])
        self._contrasts = np.hstack([target.beyond(self.basis) for target in targets])
        self._of_contrast = np.array([each.name for each in targets for _ in each.contrasts])
        self.passes = cache(self._passes)
        self.regression = cache(self._regression)
        self.graphs = cache(self._graphs)

    def rows_of(self, target: Target) -> np.ndarray:
        """Its contrasts, among those of a regression."""
        return np.flatnonzero(self._of_contrast == target.name)

    def _passes(self, name: str) -> ViewPasses:
        surveyed = self.surveyed
        if name in surveyed.weighting.views:
            return surveyed.view(name)
        return ViewPasses(table_passes(surveyed.graphs, surveyed.pairs, [WeightMap(name)]))

    def _regression(self, name: str) -> PairRegression:
        return regress_pairs(self.passes(name), len(self.sets.pairs), self.basis, self._contrasts)

    def _graphs(self, name: str) -> EffectGraphs:
        return standardize(self.passes(name), self.sets, self.basis, self.regression(name))


class _Tested(NamedTuple):
    plain: FlippedView
    wide: FlippedView
    flipped: Flipped
    vertices: FamilyTests

    @property
    def null(self) -> np.ndarray:
        """(1 + flip, test): the statistics of the data, and then of each flip."""
        flipped = self.flipped
        by_test = {
            "global": flipped.wide_squares,
            "whitened": flipped.wide_whitened,
            "component": flipped.component,
            "vertex": self.vertices.largest,
            "edge": flipped.edge,
            "cluster": flipped.cluster,
            "total": flipped.sums[:, ALL],
        }
        return np.column_stack([by_test[test] for test in TESTS]).astype(float)


def _flip(views: _Views, target: Target, plain_weights: str, wide_weights: str) -> _Tested:
    design, ids = views.design, views.surveyed.graphs.ids
    plain = wide = FlippedView(views.graphs(plain_weights), design, target)
    if wide_weights != plain_weights:
        wide = FlippedView(views.graphs(wide_weights), design, target)
    step = step_name(plain_weights, ids, views.basis, design.units.of_graph, target.values)
    flipped = flip(plain, wide, views.surveyed.checkpoint.under(step))
    return _Tested(plain, wide, flipped, family_tests(plain, flipped, views.sets.of_vertices))


def _locate(views: _Views, target: Target) -> Locations:
    weighting, sets = views.surveyed.weighting, views.sets
    tested = _flip(views, target, weighting.plain, _wide_weights(views.design, target, weighting))
    plain, wide, flipped, vertex_tests = tested
    regression = views.regression(weighting.plain)
    to_correlation = None
    if weighting.as_correlations:
        # Fisher's z is nearly linear over a pair's range, so the slope is the ratio of spreads.
        of_correlations = views.regression(weighting.as_correlations).residual_squares
        to_correlation = np.sqrt(ratio(of_correlations, regression.residual_squares))
    return Locations(
        plain=plain,
        wide=wide,
        null=tested.null,
        edge_counts=flipped.edge_counts.sum(axis=0),
        vertex_tests=vertex_tests,
        group_tests=family_tests(plain, flipped, sets.of_groups) if sets.groups else None,
        sizes=effect_sizes(plain, wide, flipped),
        effects=pair_effects(plain, flipped, regression, views.rows_of(target)),
        to_correlation=to_correlation,
    )


def _warn_of_outlier(sample: Sample, lengths: np.ndarray) -> None:
    ratio = lengths.max() / np.median(lengths)
    if ratio > _OUTLYING:
        sample.warnings.append(
            f"Graph {sample.covariates.index[lengths.argmax()]} lies {ratio:.0f} times as far from "
            "the mean as most do, and may hide an effect. Check it, or try --weights rank."
        )
