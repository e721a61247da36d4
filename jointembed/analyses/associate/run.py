"""Is a trait in the graphs, where, and how large?

| Module            | Its job                                                             |
|-------------------|---------------------------------------------------------------------|
| `pair_regression` | Each pair's fit to the covariates, and its slope on a target        |
| `effect_graphs`   | Standardising the graphs, and mixing them by a target               |
| `pair_sets`       | The pairs of a vertex, or between two groups of vertices            |
| `flipping`        | A target's flips, and the noise in their effect graphs              |
| `batches`         | The tasks that take their statistics, with those of `shapes`        |
| `by_kernel`       | The same for the global tests alone, without effect graphs          |
| `views`           | What the targets share, and sending their tasks                     |
| `set_tests`       | The tests of vertices and of groups                                 |
| `combination`     | The tests, and their one p-value                                    |
| `effects`         | Effect sizes, standard errors and shrinkage                         |
| `locations`       | The tables of vertices, groups, edges and clusters                  |
"""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.associate.combination import WHITENED_TESTS, significance
from jointembed.analyses.associate.effects import (
    EffectSize,
    effect_size,
    mean_squares_by_set,
    pair_effects,
    root,
)
from jointembed.analyses.associate.flipping import (
    Flipped,
    FlippedView,
    LocalFlips,
    check_sets,
    ratio,
)
from jointembed.analyses.associate.locations import Locations, tables_of
from jointembed.analyses.associate.pair_sets import ALL, PairSets
from jointembed.analyses.associate.set_tests import family_tests, z_scores
from jointembed.analyses.associate.settings import AssociateSettings, TableSettings
from jointembed.analyses.associate.tables import table_of
from jointembed.analyses.associate.views import Trial, Views
from jointembed.analyses.inference.all_pairs import SurveyedGraphs
from jointembed.analyses.inference.analysis import analyse_collection, is_result
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.inspection import needing_whole_result
from jointembed.analyses.request import Request, protect, takes
from jointembed.design.study import Design
from jointembed.design.targets import Target
from jointembed.errors import InputError, listing
from jointembed.features.weightings import Weighting, weighting_of
from jointembed.graphs import Graphs
from jointembed.graphs.groups import VertexGroups
from jointembed.graphs.passes import step_name
from jointembed.runner import Runner, Shared, Task, in_order
from jointembed.store.location import absolute
from jointembed.store.results import ResultOrPath, as_result, write_file
from jointembed.store.tables import to_csv

# The flips of so many targets run together, if they are to be located. More keep more workers busy,
# and the driver holds every vertex's statistic in all their flips.
_LOCATED_AT_ONCE = 8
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
        A pattern like "score_*", or "all", stands for every trait that matches.

    Returns
    -------
    xarray.Dataset
        It holds `p_value(target)`, `q_value(target)`,
        `test_p_value(target, test)`, `effect_size(target)`, the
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
    work = partial(_association, request)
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
    result = as_result(result)
    if result.attrs["kind"] != "association":
        raise InputError(
            "`table` lists the places of an association. For another command's main table, run "
            "that command with -o NAME.csv, or use `to_dataframe` on its result in Python."
        )
    with needing_whole_result():
        rows = table_of(result, settings.of)
    if output:
        write_file(to_csv(rows).encode(), absolute(output), overwrite)
    return rows


def _weighting(asked: str, graphs: Graphs) -> Weighting:
    return weighting_of(graphs, [asked]).for_tests()


def _association(
    request: Request, sample: Sample, design: Design, surveyed: SurveyedGraphs
) -> xr.Dataset:
    """Test every target on all pairs, and find where each lives.

    All targets get the same flips, so their p-values can be combined over tests and targets.
    """
    settings, names = request.settings, [target.name for target in design.targets]
    vertices, space = surveyed.graphs.vertices, surveyed.pairs.space
    groups = schema.vertex_groups(vertices, settings.by, space.bipartite)
    sets = PairSets(surveyed.pairs, None if groups is None else VertexGroups.of(groups, space))
    for target in design.targets:
        _check_size(target)
    check_sets(len(sets), settings.permutations, len(design))
    tests, left_out = settings.chosen_tests, WHITENED_TESTS if design.confounded_lengths else ()
    if set(tests) <= set(left_out):
        raise InputError(
            f"{design.confounded_lengths} can hardly be told from the target, and whitening would "
            "find just that. Add other --tests, such as global."
        )

    design = _with_spread_tested(design, surveyed.graphs.runner)
    by_name: dict[str, _Tested] = {}
    for targets in _with_the_same_covariates(design):
        views = Views(surveyed, sets, design, targets, tests)
        _warn_of_outlier(sample, views.graphs(surveyed.weighting.plain).lengths)
        size = _LOCATED_AT_ONCE if views.locates else len(targets)
        for start in range(0, len(targets), size):
            by_name |= _tested(views, targets[start : start + size])
    tested = [by_name[name] for name in names]

    result = significance(np.array([each.null for each in tested]), tests, left_out)
    if any(each.null_on_raw is not None for each in tested):
        nulls = [each.null if each.null_on_raw is None else each.null_on_raw for each in tested]
        of_raw = significance(np.array(nulls), tests, left_out)
        for name in ("p_value", "q_value", "family_p_value"):
            result[name] = np.maximum(result[name], of_raw[name])

    mean_squares = np.array([each.size.mean_square for each in tested])
    result = result.assign(
        effect_size=("target", root(mean_squares)),
        effect_size_interval=(("target", "bound"), [root(each.size.interval) for each in tested]),
        mean_squared_effect=("target", mean_squares),
        n_observed=("target", [target.observed.sum() for target in design.targets]),
        spread_p_value=("target", [design.spread_p_value(target) for target in design.targets]),
        wide_weights=("target", np.array([each.wide_weights for each in tested], object)),
        also_on_raw=("target", [each.null_on_raw is not None for each in tested]),
    )
    if located := [each.locations for each in tested if each.locations]:
        result = result.merge(tables_of(located, vertices.index.to_numpy(), settings.top))
        if groups is not None:
            result.attrs["by"] = groups.name
    result = result.assign_coords(
        target=np.array(names, object), bound=np.array(["low", "high"], object)
    )
    result = schema.with_labels(sample.label(result, design), "vertex", vertices)
    # The result records the traits that a pattern stood for.
    request.settings = settings.model_copy(update={"target": tuple(names)})
    return result.assign_attrs(weights=surveyed.weighting.plain, skipped=json.dumps(design.skipped))


def _with_spread_tested(design: Design, runner: Runner) -> Design:
    """That test decides a target's weights, and takes flips of its own."""
    shared = Shared.value(design)
    tasks = [Task(Design.spread_p_value, shared, target) for target in design.targets]
    names = [target.name for target in design.targets]
    p_values = in_order(runner, tasks, "testing the spread")
    return replace(design, spread_p_values=dict(zip(names, p_values, strict=True)))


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


class _Tested(NamedTuple):
    null: np.ndarray  # (1 + flip, test): the statistics of the data, and then of each flip
    null_on_raw: np.ndarray | None  # the same, if a finding must hold on the raw weights too
    wide_weights: str
    size: EffectSize
    locations: Locations | None


def _tested(views: Views, targets: list[Target]) -> dict[str, _Tested]:
    design, weighting = views.design, views.surveyed.weighting
    trials = [Trial(t, weighting.plain, _wide_weights(design, t, weighting)) for t in targets]
    on_raw = [
        Trial(target, "raw", "raw")
        for target in targets
        if weighting.also_on_raw and design.noise_goes_with(target)
    ]
    flips = views.flip(trials + on_raw)
    nulls_on_raw = {
        trial.target.name: _null(views, trial, flipped)
        for trial, flipped in zip(on_raw, flips[len(trials) :], strict=True)
    }
    tested = {}
    for trial, flipped in zip(trials, flips, strict=False):
        tested[trial.target.name] = _Tested(
            null=_null(views, trial, flipped),
            null_on_raw=nulls_on_raw.get(trial.target.name),
            wide_weights=trial.wide,
            size=effect_size(views.graphs(trial.wide), flipped.wide, design.n_units(trial.target)),
            locations=_locations(views, trial, flipped.local) if flipped.local else None,
        )
    return tested


def _null(views: Views, trial: Trial, flipped: Flipped) -> np.ndarray:
    by_test = {"global": flipped.wide.squares, "whitened": flipped.wide.whitened}
    if local := flipped.local:
        plain = FlippedView(views.graphs(trial.plain), views.design, trial.target)
        by_test |= {
            "component": local.component,
            "vertex": z_scores(plain, local, views.sets.of_vertices).max(axis=1),
            "edge": local.edge,
            "cluster": local.cluster,
            "total": local.sums[:, ALL],
        }
    return np.column_stack([by_test[test] for test in views.tests]).astype(float)


def _locations(views: Views, trial: Trial, flipped: LocalFlips) -> Locations:
    as_correlations, sets = views.surveyed.weighting.as_correlations, views.sets
    plain = FlippedView(views.graphs(trial.plain), views.design, trial.target)
    regression, rows = views.regression(trial.plain), views.rows_of(trial.target)
    to_correlation = None
    if as_correlations:
        # Fisher's z is nearly linear over a pair's range, so the slope is the ratio of spreads.
        of_correlations = views.regression(as_correlations).residual_squares
        to_correlation = np.sqrt(ratio(of_correlations, regression.residual_squares))
    return Locations(
        plain=plain,
        wide=views.graphs(trial.wide),
        flipped=flipped,
        vertex_tests=family_tests(plain, flipped, sets.of_vertices),
        group_tests=family_tests(plain, flipped, sets.of_groups) if sets.groups else None,
        mean_squares=mean_squares_by_set(plain, flipped),
        effects=pair_effects(views.passes(trial.plain), plain, flipped, regression, rows),
        to_correlation=to_correlation,
    )


def _warn_of_outlier(sample: Sample, lengths: np.ndarray) -> None:
    ratio = lengths.max() / np.median(lengths)
    if ratio > _OUTLYING:
        sample.warnings.append(
            f"Graph {sample.covariates.index[lengths.argmax()]} lies {ratio:.0f} times as far from "
            "the mean as most do, and may hide an effect. Check it, or try --weights rank."
        )
