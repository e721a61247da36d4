"""A regression on a few loadings: its terms, its tests and the pattern that goes with it."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import linear, patterns
from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.resampling import Shuffles
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.regress.parametric import coefficient_table
from jointembed.analyses.regress.settings import RegressSettings
from jointembed.analyses.regress.significance import significance
from jointembed.errors import InputError, listing
from jointembed.graphs import Graphs
from jointembed.models.joint import JointModel


def in_sample_regression(
    sample: Sample,
    settings: RegressSettings,
    adjustment: Adjustment,
    target: np.ndarray,
    shuffles: Shuffles,
    graphs: Graphs | None,
) -> xr.Dataset:
    """The variables of the fit to all graphs. The `graphs` only check a pattern's edges."""
    embedded = embedded_terms(sample.fit)
    _check_rank(adjustment, embedded)
    terms = pd.concat([adjustment.terms, embedded], axis=1)
    table = coefficient_table(
        terms.to_numpy(),
        target,
        sample.subjects,
        robust=bool(settings.strata),
        blocks=sample.units if sample.n_blocks else None,
    )
    result = xr.Dataset(
        {name: ("term", values) for name, values in table.items()},
        {"term": _term_names(list(terms.columns))},
    )
    result["design"] = ("graph", "term"), np.column_stack([np.ones(len(terms)), terms])

    covariates = adjustment.design[:, 1:]
    columns_by_prefix = {
        "": np.hstack([covariates, embedded]),
        "total_weight_": np.hstack([covariates, sample.total_weight]),
        "covariates_": covariates,
    }
    for prefix, columns in columns_by_prefix.items():
        errors = linear.residuals(target, linear.basis(columns))
        result[f"{prefix}r_squared"] = linear.r_squared(target, errors)
    tests = significance(sample, settings, adjustment, target, shuffles, embedded.to_numpy())
    result = result.assign(tests)
    if "components" in sample.fit:
        result = _with_pattern(result, sample, settings, target, graphs)
    return result


def embedded_terms(fit: xr.Dataset) -> pd.DataFrame:
    """(graph, term): the loadings, or a baseline's features."""
    stem = "loading" if "loadings" in fit else "feature"
    values = fit[f"{stem}s"].values.astype(float)
    return pd.DataFrame(values, columns=[f"{stem}_{k + 1}" for k in range(values.shape[1])])


def _term_names(names: list[str]) -> np.ndarray:
    """With the intercept first. A covariate named like another term gets a trailing underscore."""
    taken = {"intercept"}
    distinct = []
    for name in reversed(names):  # the loadings come last, and keep their names
        while name in taken:
            name += "_"
        taken.add(name)
        distinct.append(name)
    return np.array(["intercept", *reversed(distinct)], object)


def _check_rank(adjustment: Adjustment, embedded: pd.DataFrame) -> None:
    if adjustment.basis.shape[1] < adjustment.design.shape[1]:
        raise InputError(
            f"The terms to adjust for ({listing(adjustment.terms.columns)}) are collinear: one "
            "follows from the others. Leave it out of --adjust."
        )
    added = linear.basis(embedded.to_numpy(), adjustment.basis)
    if added.shape[1] < embedded.shape[1]:
        raise InputError(
            f"The {embedded.shape[1]} terms of the embedding are collinear: they add only "
            f"{added.shape[1]} directions to the other terms. Embed with fewer components (-d)."
        )


def _with_pattern(
    result: xr.Dataset,
    sample: Sample,
    settings: RegressSettings,
    target: np.ndarray,
    graphs: Graphs | None,
) -> xr.Dataset:
    """Add the tables of the forward pattern, and the components that it is made of."""
    model = JointModel.from_dataset(sample.fit, with_mean=False)
    sample.warnings.extend(model.redundancies(sample.fit["loadings"].values))
    effect = patterns.forward_pattern(model.sides, result["design"].values, target)
    varying = patterns.varying_pairs(graphs, sample.fit)
    tables = patterns.effect_tables(effect, model.vertices, settings.by, settings.top, varying)
    for name, side in zip(("components", "target_components"), model.sides, strict=False):
        result[name] = ("vertex", "component"), side
    result = result.merge(tables).assign_attrs(tables.attrs)
    result = result.assign_coords(component=sample.fit["component"].values)
    return schema.with_labels(result, "vertex", model.vertices)
