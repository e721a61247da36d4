"""Is a trait in the graphs, and where? Five tests share their flips, and are then combined."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.associate import statistics
from jointembed.analyses.associate.effect_graphs import EffectGraphs, standardize
from jointembed.analyses.associate.locations import Locations
from jointembed.analyses.associate.pair_regression import regress_pairs
from jointembed.analyses.associate.settings import AssociateSettings
from jointembed.analyses.associate.statistics import TESTS
from jointembed.analyses.inference.all_pairs import SurveyedGraphs
from jointembed.analyses.inference.analysis import analyse_collection, is_result
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.request import Request, takes
from jointembed.cluster.resources import usable_cores
from jointembed.design.flips import batch_size, p_values, resample
from jointembed.design.study import Design
from jointembed.design.targets import Target
from jointembed.errors import InputError, listing
from jointembed.graphs.passes import Checkpoint, step_name
from jointembed.graphs.whitening import entries_per_graph
from jointembed.runner import LocalRunner

# Each contrast takes an effect graph in every flip, so time and memory grow with this.
_MOST_CONTRASTS = 100
# The numbers in the effect graphs whose statistics are taken together. More save calls, until they
# outgrow the processor's cache.
_ENTRIES_IN_CACHE = 2**20
# So many extra flips set the scale of graphs that are weighted anew. More are steadier, and take
# longer.
_SCALING_FLIPS = 32
# A warning names a graph that is this many times as long as the median one. A lower limit would
# name ordinary graphs, where weights have long tails.
_OUTLYING = 8


@takes(AssociateSettings)
def associate(graphs: Any, target: str | Sequence[str], **options: Any) -> xr.Dataset:
    """Test whether each target shows anywhere in the graphs, and find where.

    Five tests look for a component, a vertex, an edge, a cluster of edges and a change
    in the total. Their smallest p-value is itself tested on the same flips.

    Parameters
    ----------
    graphs : Graphs, array or path
        The collection: anything that `embed` takes.
    target : str or list of str
        The covariates to test. Each holds numbers or classes, or is an interaction like "dx:sex".

    Returns
    -------
    xarray.Dataset
        It holds `p_value(target)`, `test_p_value(target, test)`, the supervised
        `component(target, vertex)`, and tables of vertices, edges and clusters with family-wise
        p-values and effects. Directed graphs also give `target_component`, and `vertex_direction`:
        whether a vertex's pairs "out" or "in" change more.

    Examples
    --------
    >>> found = je.associate(graphs, ["score", "kind"], permutations=99)
    >>> found["test_p_value"].shape, found["component"].shape
    ((2, 5), (2, 20))
    """
    request = Request(AssociateSettings, {"target": target, **options}, graphs)
    if is_result(graphs):
        raise InputError("`associate` reads the graphs themselves. Give the collection, not a fit.")
    transforms = [request.settings.weights]
    work = partial(_association, request.settings)
    return analyse_collection(request, "association", work, graphs, transforms)


def _association(
    settings: AssociateSettings, sample: Sample, design: Design, surveyed: SurveyedGraphs
) -> xr.Dataset:
    """Test every target on all pairs, and find where each lives.

    All targets get the same flips, so their p-values can be combined over tests and targets.
    """
    vertices = surveyed.graphs.vertices
    groups = schema.vertex_groups(vertices, settings.by)
    for target in design.targets:
        _check_size(target)
    located: dict[str, Locations] = {}
    for targets in _with_the_same_covariates(design):
        located |= _locate(sample, design, targets, surveyed)
    by_target = [located[name] for name in settings.targets]

    n_edges = max(locations.n_edges_to_list(settings.top) for locations in by_target)
    tables = [
        locations.dataset(vertices.index, groups, settings.top, n_edges) for locations in by_target
    ]
    result = _significance(np.array([locations.null for locations in by_target]))
    result["spread_p_value"] = "target", [design.spread_p_value(each) for each in design.targets]
    result = result.merge(xr.concat(tables, "target", data_vars="all"))
    result = result.assign_coords(
        edge_rank=np.arange(result.sizes["edge_rank"]) + 1,
        cluster_rank=np.arange(result.sizes["cluster_rank"]) + 1,
        target=np.array(settings.targets, object),
        test=np.array(TESTS, object),
    )
    result = schema.with_labels(sample.label(result, design), "vertex", vertices)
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


def _locate(
    sample: Sample, design: Design, targets: list[Target], surveyed: SurveyedGraphs
) -> dict[str, Locations]:
    """One regression gives the slopes of all pairs on all these targets. Each is then tested."""
    basis = design.basis_of(targets[0])
    contrasts = np.hstack([target.beyond(basis) for target in targets])
    regression = regress_pairs(surveyed.passes, len(surveyed.pairs), basis, contrasts)
    graphs = standardize(surveyed.passes, surveyed.pairs, basis, regression)
    _warn_of_outlier(sample, graphs.lengths)

    located = {}
    first_contrast = 0
    for target in targets:
        step = step_name(
            "flips", sample.covariates.index, basis, design.units.of_graph, target.values
        )
        tested = _test(graphs, design, target, surveyed.checkpoint.under(step))
        slopes = regression.slopes[first_contrast : first_contrast + len(target.contrasts)]
        first_contrast += len(target.contrasts)
        located[target.name] = Locations(graphs, target, tested.effect_graph, slopes, tested.null)
    return located


class _TestedTarget(NamedTuple):
    effect_graph: np.ndarray  # (contrast, pair)
    null: np.ndarray  # (1 + flip, test): the statistics of the data, and then of each flip


def _test(
    graphs: EffectGraphs, design: Design, target: Target, checkpoint: Checkpoint
) -> _TestedTarget:
    """Each pass makes a batch of effect graphs, whose statistics are taken in threads here."""
    n_flips = design.settings.permutations
    n_contrasts, n_pairs = len(target.contrasts), len(graphs.pairs)
    entries_per_flip = max(n_pairs, len(design)) * n_contrasts
    flips_per_part = max(1, _ENTRIES_IN_CACHE // entries_per_graph(graphs.pairs) // n_contrasts)
    runner = graphs.passes.runner
    threads = runner if isinstance(runner, LocalRunner) else LocalRunner(usable_cores())

    flips = design.flips(target, graphs.lengths)
    residuals = flips.residuals(target.beyond(graphs.basis))
    # A class that the covariates determine leaves only rounding, and becomes 0.
    lengths = np.linalg.norm(residuals, axis=0)
    residuals *= np.sqrt(target.weights) / np.where(lengths > 1e-9 * lengths.max(), lengths, np.inf)

    def effect_graphs(signs: np.ndarray) -> np.ndarray:
        flipped = flips.flipped(residuals, signs).reshape(len(design), -1)
        return graphs(flips.on_graphs(flipped)).reshape(len(signs), n_contrasts, n_pairs)

    scale = 1.0
    if design.units.count < len(design) or design.has_unequal_spread(target):
        # The graphs are then not weighted as they were standardised. Extra flips show the scale
        # that brings the entries back to z-scores, which the clusters' threshold needs.
        n_extra = min(_SCALING_FLIPS, batch_size(entries_per_flip))
        extra = effect_graphs(flips.signs(range(n_flips + 1, n_flips + 1 + n_extra)))
        expected_squares = target.weights.sum() * graphs.total_variance * n_extra
        scale = float(np.sqrt(expected_squares / (np.sum(extra**2) or 1)))

    def statistic(signs: np.ndarray) -> np.ndarray:
        effects = effect_graphs(signs)
        effects *= scale
        parts = np.split(effects, range(flips_per_part, len(effects), flips_per_part))
        of_part = partial(statistics.statistics, graphs, statistics.cluster_threshold(target))
        return np.vstack(list(threads.map(of_part, parts, f"testing {target.name}")))

    null = resample(flips, n_flips, statistic, entries_per_flip, checkpoint)
    [effect_graph] = effect_graphs(flips.signs(range(1))) * scale
    return _TestedTarget(effect_graph, null)


def _significance(nulls: np.ndarray) -> xr.Dataset:
    """Non-parametric combination of the statistics `nulls` (target, 1 + flip, test).

    Every flip gets a p-value for each test, as if it were the data. A target's p-value is the
    share of flips whose combined p-values are as extreme as the data's. Its family-wise one
    compares it with the most extreme target of each flip, as in Westfall and Young's minP.
    """
    by_test = np.apply_along_axis(lambda null: p_values(null, null), 1, nulls)
    # All targets are ranked together, so that their ranks can be compared within a flip.
    ranks = statistics.combined(by_test.reshape(-1, len(TESTS))).reshape(nulls.shape[:2])
    observed_ranks = ranks[:, :1]
    return xr.Dataset(
        {
            "p_value": ("target", (ranks >= observed_ranks).mean(axis=1)),
            "family_p_value": ("target", (ranks.max(axis=0) >= observed_ranks).mean(axis=1)),
            "test_p_value": (("target", "test"), by_test[:, 0]),
            "test_statistic": (("target", "test"), nulls[:, 0]),
        }
    )


def _warn_of_outlier(sample: Sample, lengths: np.ndarray) -> None:
    ratio = lengths.max() / np.median(lengths)
    if ratio > _OUTLYING:
        sample.warnings.append(
            f"Graph {sample.covariates.index[lengths.argmax()]} lies {ratio:.0f} times as far from "
            "the mean as most do, and may hide an effect. Check it, or try --weights rank."
        )
