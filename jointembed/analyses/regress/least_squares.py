"""A regression on a few loadings: its terms, its tests and the pattern that goes with it."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import patterns
from jointembed.analyses.inference.learning import LearningTask
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.regress.parametric import coefficient_table, f_test
from jointembed.analyses.regress.settings import RegressSettings
from jointembed.design import linear
from jointembed.design.flips import linear_p_value
from jointembed.design.study import Design
from jointembed.errors import InputError
from jointembed.graphs import Graphs
from jointembed.models.joint import JointModel


def in_sample_regression(
    sample: Sample, settings: RegressSettings, task: LearningTask, graphs: Graphs | None
) -> xr.Dataset:
    """The variables of the fit to all graphs. The `graphs` only check a pattern's edges."""
    design, target = task.design, task.targets[:, 0]
    embedded = embedded_terms(sample.fit)
    covariates = _independent_terms(design)
    _check_rank(covariates, embedded)
    terms = pd.concat([covariates, embedded], axis=1)
    table = coefficient_table(terms.to_numpy(), target, design.clusters)
    result = xr.Dataset(
        {name: ("term", values) for name, values in table.items()},
        {"term": _term_names(list(terms.columns))},
    )
    result["design"] = ("graph", "term"), np.column_stack([np.ones(len(terms)), terms])

    columns_by_prefix = {
        "": embedded.to_numpy(),
        "total_weight_": sample.total_weight,
        "covariates_": np.empty((len(target), 0)),
    }
    for prefix, columns in columns_by_prefix.items():
        errors = linear.residuals(target, linear.basis(np.hstack([covariates, columns])))
        result[f"{prefix}r_squared"] = linear.r_squared(target, errors)
        if columns.size:
            p_value = linear_p_value(task.flips, settings.permutations, task.targets, columns)
            result[f"{prefix}p_value"] = p_value
    result = result.assign(_f_test_variables(design, target, embedded.to_numpy()))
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


def _f_test_variables(design: Design, target: np.ndarray, loadings: np.ndarray) -> dict[str, float]:
    """A series has none, since the F distribution does not hold for it."""
    names = "f_statistic", "df_model", "df_residual", "f_p_value"
    if design.series:
        return dict.fromkeys(names, np.nan)
    test = f_test(target, design.terms.matrix[:, 1:], loadings, design.units.of_graph)
    return dict(zip(names, (*test, test.p_value), strict=True))


def _independent_terms(design: Design) -> pd.DataFrame:
    """The covariates' terms, but for any that follows from earlier ones, as a scanner may."""
    matrix = design.terms.matrix
    kept = []
    span = linear.span(matrix[:, :1])
    for column in matrix.T[1:]:
        added = linear.basis(column[:, None], span)
        kept.append(added.size > 0)
        span = np.hstack([span, added])
    return design.terms.table.loc[:, kept]


def _check_rank(covariates: pd.DataFrame, embedded: pd.DataFrame) -> None:
    added = linear.basis(embedded.to_numpy(), linear.basis(covariates.to_numpy(float)))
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
    effect = patterns.forward_pattern(model.sides, model.space, result["design"].values, target)
    varying = patterns.varying_pairs(graphs, sample.fit)
    tables = patterns.effect_tables(effect, model.vertices, settings.by, settings.top, varying)
    by_role = model.space.by_role(model.sides)
    for name, entries in zip(("components", "target_components"), by_role, strict=False):
        result[name] = ("vertex", "component"), entries
    result = result.merge(tables).assign_attrs(tables.attrs)
    result = result.assign_coords(component=sample.fit["component"].values)
    return schema.with_labels(result, "vertex", model.vertices)
