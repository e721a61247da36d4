"""Is a trait in the graphs, where, and how large?

| Module            | Its job                                                             |
|-------------------|---------------------------------------------------------------------|
| `pair_regression` | Each pair's fit to the covariates, and its slope on a target        |
| `effect_graphs`   | Standardising the graphs, and mixing them by a target               |
| `pair_sets`       | The pairs of a vertex, or between two groups of vertices            |
| `flipping`        | The statistics of the data and of each flip, with those of `shapes` |
| `combination`     | The tests, and their one p-value                                    |
| `effects`         | Effect sizes, standard errors and shrinkage                         |
| `locations`       | The tables of vertices, groups, edges and clusters                  |
"""

import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.associate.combination import significance
from jointembed.analyses.associate.effect_graphs import EffectGraphs, standardize
from jointembed.analyses.associate.effects import effect_sizes, pair_effects
from jointembed.analyses.associate.flipping import FlippedView, flip, set_scores
from jointembed.analyses.associate.locations import Locations
from jointembed.analyses.associate.pair_regression import PairRegression, regress_pairs
from jointembed.analyses.associate.pair_sets import PairSets, VertexGroups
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
    groups = schema.vertex_groups(vertices, settings.by)
    sets = PairSets(
        surveyed.pairs, None if groups is None else VertexGroups.of(groups, space.directed)
    )
    for target in design.targets:
        _check_size(target)
    located = {}
    for targets in _with_the_same_covariates(design):
        for locations in _locate(sample, design, targets, surveyed, sets):
            located[locations.plain.target.name] = locations
    by_target = [located[name] for name in settings.targets]

    names = vertices.index.to_numpy()
    kept = np.any([locations.varies for locations in by_target], axis=0)
    n_edges = max(locations.n_edges_to_list(settings.top) for locations in by_target)
    tables = [locations.dataset(names, kept, settings.top, n_edges) for locations in by_target]
    one_end, other_end = space.vertices_at(*surveyed.pairs.ends)
    wide = [_wide_weights(design, target, surveyed.weighting) for target in design.targets]

    result = significance(np.array([locations.null for locations in by_target])).assign(
        spread_p_value=("target", [design.spread_p_value(target) for target in design.targets]),
        wide_weights=("target", np.array(wide, object)),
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


def _locate(
    sample: Sample, design: Design, targets: list[Target], surveyed: SurveyedGraphs, sets: PairSets
) -> Iterator[Locations]:
    """One regression in each view gives the slopes of all pairs on all these targets."""
    weighting, pairs = surveyed.weighting, surveyed.pairs
    basis = design.basis_of(targets[0])
    contrasts = np.hstack([target.beyond(basis) for target in targets])

    @cache
    def regression(name: str) -> PairRegression:
        if name in weighting.views:
            return regress_pairs(surveyed.view(name), len(pairs), basis, contrasts)
        passes = table_passes(surveyed.graphs, pairs, [WeightMap(name)], keep=False)
        return regress_pairs(ViewPasses(passes), len(pairs), basis, contrasts)

    @cache
    def graphs(name: str) -> EffectGraphs:
        return standardize(surveyed.view(name), sets, basis, regression(name))

    _warn_of_outlier(sample, graphs(weighting.plain).lengths)
    to_correlation = None
    if weighting.as_correlations:
        # Fisher's z is nearly linear over a pair's range, so the slope is the ratio of spreads.
        of_plain = regression(weighting.plain).residual_squares
        of_correlations = regression(weighting.as_correlations).residual_squares
        to_correlation = np.sqrt(of_correlations / np.where(of_plain > 0, of_plain, np.inf))
    rows = slice(0, 0)  # a target's among the contrasts
    for target in targets:
        rows = slice(rows.stop, rows.stop + len(target.contrasts))
        plain = wide = FlippedView(graphs(weighting.plain), design, target)
        if (name := _wide_weights(design, target, weighting)) != weighting.plain:
            wide = FlippedView(graphs(name), design, target)
        ids, units = sample.covariates.index, design.units.of_graph
        step = step_name("flips", ids, basis, units, target.values)
        flipped = flip(plain, wide, surveyed.checkpoint.under(step))
        yield Locations(
            plain=plain,
            flipped=flipped,
            set_scores=set_scores(plain, wide, flipped),
            sizes=effect_sizes(wide, flipped),
            effects=pair_effects(plain, flipped, regression(weighting.plain), rows),
            to_correlation=to_correlation,
        )


def _warn_of_outlier(sample: Sample, lengths: np.ndarray) -> None:
    ratio = lengths.max() / np.median(lengths)
    if ratio > _OUTLYING:
        sample.warnings.append(
            f"Graph {sample.covariates.index[lengths.argmax()]} lies {ratio:.0f} times as far from "
            "the mean as most do, and may hide an effect. Check it, or try --weights rank."
        )
