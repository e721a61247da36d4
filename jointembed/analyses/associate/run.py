"""Is a trait in the graphs, and where? Five tests share their shuffles, and are then combined."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import progress, schema
from jointembed.analyses.associate import statistics
from jointembed.analyses.associate.effect_graphs import EffectGraphs, standardize
from jointembed.analyses.associate.locations import Locations
from jointembed.analyses.associate.settings import AssociateSettings
from jointembed.analyses.associate.statistics import TESTS
from jointembed.analyses.associate.traits import Trait
from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.all_pairs import AllPairs
from jointembed.analyses.inference.analysis import analyse_collection, is_result
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.request import Request, takes
from jointembed.cluster.resources import usable_cores
from jointembed.errors import InputError
from jointembed.features.pair_tables import table_passes
from jointembed.graphs.passes import Arrays, Checkpoint, step_name
from jointembed.graphs.whitening import entries_per_graph
from jointembed.runner import LocalRunner

# The numbers in a pass's effect graphs. A worker holds a few such sums at once, in float64.
_ENTRIES_IN_PASS = 2**23
# Those whose statistics are taken together, few enough to stay in the processor's cache.
_ENTRIES_IN_CACHE = 2**20
_SCALING_SHUFFLES = 32
_OUTLYING = 8


@takes(AssociateSettings)
def associate(graphs: Any, target: str | Sequence[str], **options: Any) -> xr.Dataset:
    """Test whether each `target` shows anywhere in the graphs, and find where.

    `graphs` is anything that `embed` takes. The result holds `p_value(target)`,
    `test_p_value(target, test)`, the supervised `component(target, vertex)`, and tables of
    vertices, edges and clusters with family-wise p-values and effects. Directed graphs also give
    `target_component`, and `vertex_direction`: whether a vertex's pairs "out" or "in" change more.

    >>> found = je.associate(graphs, ["score", "kind"], permutations=99)
    >>> found["test_p_value"].shape, found["component"].shape
    ((2, 5), (2, 20))
    """
    request = Request(AssociateSettings, {"target": target, **options}, graphs)
    if is_result(graphs):
        raise InputError("`associate` reads the graphs themselves. Give the collection, not a fit.")
    weights = (request.settings.weights,)
    return analyse_collection(request, "association", _association, graphs, weights)


def _association(sample: Sample, settings: AssociateSettings, source: AllPairs) -> xr.Dataset:
    vertices = source.graphs.vertices
    groups = schema.vertex_groups(vertices, settings.by)
    adjustment = Adjustment.of(sample, settings.adjust, settings.strata)
    traits = [Trait.of(sample, name, adjustment, settings.seed) for name in settings.targets]
    sample.check_permutations(settings.permutations)
    passes = table_passes(source.graphs, source.pairs, source.weight_maps)
    graphs, slopes = standardize(passes, source.pairs, adjustment.basis, [t.values for t in traits])
    _note_outlier(sample, graphs.lengths)
    plan = sample.covariates.index, adjustment.terms, adjustment.strata, sample.subjects
    step = step_name("shuffles", *plan, *(trait.values for trait in traits))
    tested = [
        _shuffled(graphs, trait, settings.permutations, source.checkpoint, f"{step}-{number}")
        for number, trait in enumerate(traits)
    ]
    places = [
        Locations(graphs, trait, effect, own, pd.DataFrame(null, columns=TESTS))
        for trait, (effect, null), own in zip(traits, tested, slopes, strict=True)
    ]
    edges = max(each.edges_to_list(settings.top) for each in places)
    tables = [each.dataset(vertices.index, groups, settings.top, edges) for each in places]
    nulls = np.array([null for _, null in tested])
    result = _significance(nulls, traits).merge(xr.concat(tables, "target", data_vars="all"))
    ranks = {dim: np.arange(result.sizes[dim]) + 1 for dim in ("edge_rank", "cluster_rank")}
    names = {"target": np.array(settings.targets, object), "test": np.array(TESTS, object)}
    result = schema.with_labels(
        sample.label(result.assign_coords(ranks | names)), "vertex", vertices
    )
    return result if groups is None else result.assign_attrs(by=groups.name)


def _shuffled(
    graphs: EffectGraphs, trait: Trait, count: int, checkpoint: Checkpoint, step: str
) -> tuple[np.ndarray, np.ndarray]:
    """The effect graph (contrast, pair), and the statistics (1 + count, test) of all shuffles."""
    contrasts, size = len(trait.contrasts), len(graphs.pairs)
    in_pass = max(1, _ENTRIES_IN_PASS // max(size, len(trait.units)) // contrasts)
    in_cache = max(1, _ENTRIES_IN_CACHE // entries_per_graph(graphs.pairs) // contrasts)
    runner = graphs.passes.runner
    threads = runner if isinstance(runner, LocalRunner) else LocalRunner(usable_cores())

    def effects_of(numbers: range) -> np.ndarray:
        return graphs(trait.coefficients(numbers)).reshape(len(numbers), contrasts, size)

    scale = 1.0
    if trait.units.max() + 1 < len(trait.units):
        # A subject's mean scan varies less than one scan, by an amount that further shuffles show.
        further = effects_of(range(count + 1, count + 1 + min(_SCALING_SHUFFLES, in_pass)))
        expected = trait.weights.sum() * graphs.total_variance
        scale = float(np.sqrt(expected * len(further) / (np.sum(further**2) or 1)))

    def batch(numbers: range) -> Arrays:
        effects = effects_of(numbers)
        effects *= scale
        parts = np.split(effects, range(in_cache, len(effects), in_cache))
        each = partial(statistics.statistics, graphs, trait.threshold)
        found = {"statistics": np.vstack(list(threads.map(each, parts, f"testing {trait.name}")))}
        return found if numbers.start else found | {"effect": effects[0].copy()}

    batches = []
    for start in range(0, count + 1, in_pass):
        progress.report(f"shuffles of {trait.name}", start, count)
        numbers = range(start, min(start + in_pass, count + 1))
        batches.append(checkpoint.remember(f"{step}-{start}", partial(batch, numbers)))
    return batches[0]["effect"], np.vstack([each["statistics"] for each in batches])


def _significance(nulls: np.ndarray, traits: list[Trait]) -> xr.Dataset:
    """From the statistics (target, shuffle, test), whose first shuffle is the data as they are."""
    by_test = np.apply_along_axis(lambda null: statistics.p_values(null, null), 1, nulls)
    # Targets are ranked together, so that the best of them can be found in each shuffle.
    ranks = statistics.combined(by_test.reshape(-1, len(TESTS))).reshape(nulls.shape[:2])
    p_value = (ranks >= ranks[:, :1]).mean(axis=1)
    family = (ranks.max(axis=0) >= ranks[:, :1]).mean(axis=1)
    if len({trait.units.max() for trait in traits}) > 1:
        # Traits of subjects and of scans cannot share shuffles, which leaves Bonferroni's bound.
        family = np.minimum(1, len(traits) * p_value)
    return xr.Dataset(
        {
            "p_value": ("target", p_value),
            "family_p_value": ("target", family),
            "test_p_value": (("target", "test"), by_test[:, 0]),
            "test_statistic": (("target", "test"), nulls[:, 0]),
        }
    )


def _note_outlier(sample: Sample, lengths: np.ndarray) -> None:
    if (ratio := lengths.max() / np.median(lengths)) > _OUTLYING:
        sample.cautions.append(
            f"Graph {sample.covariates.index[lengths.argmax()]} lies {ratio:.0f} times as far from "
            "the mean as most do, and may hide an effect. Check it, or try --weights rank."
        )
