"""Is a trait in the graphs, and where? Five tests share their shuffles, and are then combined."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jointembed import progress, schema
from jointembed.analyses.associate import statistics
from jointembed.analyses.associate.effect_graphs import EffectGraphs, standardize
from jointembed.analyses.associate.locations import Locations
from jointembed.analyses.associate.pair_regression import regress_pairs
from jointembed.analyses.associate.settings import AssociateSettings
from jointembed.analyses.associate.statistics import TESTS
from jointembed.analyses.associate.traits import Trait
from jointembed.analyses.inference import linear
from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.all_pairs import SurveyedGraphs
from jointembed.analyses.inference.analysis import analyse_collection, is_result
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.request import Request, takes
from jointembed.cluster.resources import usable_cores
from jointembed.errors import InputError
from jointembed.graphs.passes import Arrays, Checkpoint, step_name
from jointembed.graphs.whitening import entries_per_graph
from jointembed.runner import LocalRunner

# The numbers in the effect graphs of one pass. More save passes, but a worker holds a few such sums
# at once, in float64.
_ENTRIES_IN_PASS = 2**23
# The numbers in those whose statistics are taken together. More save calls, until they outgrow the
# processor's cache.
_ENTRIES_IN_CACHE = 2**20
# So many extra shuffles set the scale of a subject's mean scan. More are steadier, and take longer.
_SCALING_SHUFFLES = 32
# A warning names a graph that is this many times as long as the median one. A lower limit would
# name ordinary graphs, where weights have long tails.
_OUTLYING = 8


@takes(AssociateSettings)
def associate(graphs: Any, target: str | Sequence[str], **options: Any) -> xr.Dataset:
    """Test whether each target shows anywhere in the graphs, and find where.

    Five permutation tests look for a component, a vertex, an edge, a cluster of edges and a change
    in the total. Their smallest p-value is itself tested on the same shuffles.

    Parameters
    ----------
    graphs : Graphs, array or path
        The collection: anything that `embed` takes.
    target : str or list of str
        The covariates to test. Each holds numbers or classes.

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
    return analyse_collection(request, "association", _association, graphs, transforms)


def _association(
    sample: Sample, settings: AssociateSettings, surveyed: SurveyedGraphs
) -> xr.Dataset:
    """Test every target on all pairs, and find where each lives.

    One regression gives the slopes of all pairs on all targets' contrasts, beyond the covariates.
    Each target is then shuffled by itself, and the p-values are combined over tests and targets.
    """
    vertices = surveyed.graphs.vertices
    groups = schema.vertex_groups(vertices, settings.by)
    adjustment = Adjustment.of(sample, settings.adjust, settings.strata)
    traits = [Trait.of(sample, name, adjustment, settings.seed) for name in settings.targets]
    sample.warn_of_few_permutations(settings.permutations)

    passes = surveyed.passes()
    values = [trait.values for trait in traits]
    contrasts = linear.residuals(np.hstack(values), adjustment.basis)
    regression = regress_pairs(passes, len(surveyed.pairs), adjustment.basis, contrasts)
    graphs = standardize(passes, surveyed.pairs, adjustment.basis, regression)
    _warn_of_outlier(sample, graphs.lengths)

    ids = sample.covariates.index
    step = step_name("shuffles", ids, adjustment.terms, adjustment.strata, sample.subjects, *values)
    by_trait = []
    first_contrast = 0
    for number, trait in enumerate(traits):
        checkpoint = surveyed.checkpoint.under(f"{step}-{number}")
        tested = _test(graphs, trait, settings.permutations, checkpoint)
        slopes = regression.slopes[first_contrast : first_contrast + len(trait.contrasts)]
        first_contrast += len(trait.contrasts)
        by_trait.append(Locations(graphs, trait, tested.effect_graph, slopes, tested.null))

    n_edges = max(locations.n_edges_to_list(settings.top) for locations in by_trait)
    tables = [
        locations.dataset(vertices.index, groups, settings.top, n_edges) for locations in by_trait
    ]
    result = _significance(np.array([locations.null for locations in by_trait]), traits)
    result = result.merge(xr.concat(tables, "target", data_vars="all"))
    result = result.assign_coords(
        edge_rank=np.arange(result.sizes["edge_rank"]) + 1,
        cluster_rank=np.arange(result.sizes["cluster_rank"]) + 1,
        target=np.array(settings.targets, object),
        test=np.array(TESTS, object),
    )
    result = schema.with_labels(sample.label(result), "vertex", vertices)
    return result if groups is None else result.assign_attrs(by=groups.name)


class _TestedTrait(NamedTuple):
    effect_graph: np.ndarray  # (contrast, pair)
    null: np.ndarray  # (1 + shuffle, test): the statistics of the data, and then of each shuffle


def _test(
    graphs: EffectGraphs, trait: Trait, n_shuffles: int, checkpoint: Checkpoint
) -> _TestedTrait:
    """Each pass makes a batch of effect graphs, whose statistics are taken in threads here."""
    n_contrasts, n_pairs = len(trait.contrasts), len(graphs.pairs)
    n_graphs = len(trait.units)
    shuffles_per_pass = max(1, _ENTRIES_IN_PASS // max(n_pairs, n_graphs) // n_contrasts)
    shuffles_per_part = max(1, _ENTRIES_IN_CACHE // entries_per_graph(graphs.pairs) // n_contrasts)
    runner = graphs.passes.runner
    threads = runner if isinstance(runner, LocalRunner) else LocalRunner(usable_cores())

    def effect_graphs(numbers: range) -> np.ndarray:
        return graphs(trait.coefficients(numbers)).reshape(len(numbers), n_contrasts, n_pairs)

    scale = 1.0
    if trait.n_units < n_graphs:
        # A subject's mean scan varies less than one scan, by an amount that extra shuffles show.
        # The scale brings the entries back to z-scores, which the clusters' threshold needs.
        n_extra = min(_SCALING_SHUFFLES, shuffles_per_pass)
        extra = effect_graphs(range(n_shuffles + 1, n_shuffles + 1 + n_extra))
        expected_squares = trait.weights.sum() * graphs.total_variance * n_extra
        scale = float(np.sqrt(expected_squares / (np.sum(extra**2) or 1)))

    def test_batch(numbers: range) -> Arrays:
        effects = effect_graphs(numbers)
        effects *= scale
        parts = np.split(effects, range(shuffles_per_part, len(effects), shuffles_per_part))
        of_part = partial(statistics.statistics, graphs, trait.cluster_threshold)
        by_part = list(threads.map(of_part, parts, f"testing {trait.name}"))
        arrays = {"statistics": np.vstack(by_part)}
        if numbers.start == 0:
            arrays["effect"] = effects[0].copy()  # a view would keep the whole batch
        return arrays

    batches = []
    for start in range(0, n_shuffles + 1, shuffles_per_pass):
        progress.report(f"shuffles of {trait.name}", start, n_shuffles)
        numbers = range(start, min(start + shuffles_per_pass, n_shuffles + 1))
        batches.append(checkpoint.remember(str(start), partial(test_batch, numbers)))
    null = np.vstack([batch["statistics"] for batch in batches])
    return _TestedTrait(batches[0]["effect"], null)


def _significance(nulls: np.ndarray, traits: list[Trait]) -> xr.Dataset:
    """Non-parametric combination of the statistics `nulls` (target, 1 + shuffle, test).

    Every shuffle gets a p-value for each test, as if it were the data. A target's p-value is the
    share of shuffles whose combined p-values are as extreme as the data's. Its family-wise one
    compares it with the most extreme target of each shuffle, as in Westfall and Young's minP.
    """
    by_test = np.apply_along_axis(lambda null: statistics.p_values(null, null), 1, nulls)
    # All targets are ranked together, so that their ranks can be compared within a shuffle.
    ranks = statistics.combined(by_test.reshape(-1, len(TESTS))).reshape(nulls.shape[:2])
    observed_ranks = ranks[:, :1]
    p_value = (ranks >= observed_ranks).mean(axis=1)
    if len({trait.n_units for trait in traits}) == 1:
        family_p_value = (ranks.max(axis=0) >= observed_ranks).mean(axis=1)
    else:
        # Traits of subjects and of scans cannot share shuffles, which leaves Bonferroni's bound.
        family_p_value = np.minimum(1, len(traits) * p_value)
    return xr.Dataset(
        {
            "p_value": ("target", p_value),
            "family_p_value": ("target", family_p_value),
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
