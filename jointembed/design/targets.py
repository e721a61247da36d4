"""A target as contrasts between graphs.

| Target                    | Its contrasts                             |
|---------------------------|-------------------------------------------|
| A number                  | The number: "per unit of age"             |
| Classes, with a reference | Each other class: "ASD minus TC"          |
| More classes, without one | Each class: "B6 minus the rest"           |
| An interaction `a:b`      | Each of a's contrasts times each of b's   |
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from jointembed import schema
from jointembed.design import linear
from jointembed.design.columns import Columns, as_texts, names_subjects
from jointembed.english import count
from jointembed.errors import InputError, suggestion

# Stored results have these words in their contrasts, and narrations look for them.
AGAINST_THE_REST = "minus the rest"
PER_UNIT = "per unit of"
# Beyond these, classes get no contrasts, which would take gigabytes.
MOST_CLASSES = 1000
_MOST_ENTRIES = 2**25
_CONTROL = re.compile(
    r"(\w+[ _-])?(controls?|healthy)([ _-]\w+)?|ctrls?|ctl|con|hcs?|hv|tc|td|tdc|nc|cn|nt|normal"
    r"|neurotypical|placebo|sham|vehicle|untreated|wt|wild[ _-]?type|baseline|pre|before",
    re.IGNORECASE,
)

Kind = Literal["number", "classes", "either"]


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    covariates: tuple[str, ...]  # itself, or the two of an interaction
    contrasts: list[str]  # what an effect of each compares, in words
    values: np.ndarray  # (graph, contrast)
    weights: np.ndarray  # (contrast,): so weighted, their squares add up as in an ANOVA
    observed: (
        np.ndarray
    )  # (graph,): a mask of those that have the target. Others count for nothing.
    # Whether each contrast is taken beyond the others, as one with a reference must be.
    jointly: bool = False
    classes: np.ndarray | None = None  # (graph,): each one's class, or −1 if it is not observed
    class_names: np.ndarray | None = None
    names_individuals: bool = False  # whether each class is a subject

    @property
    def main_effects(self) -> tuple[str, ...]:
        """The covariates that an interaction is tested beyond."""
        return self.covariates if len(self.covariates) > 1 else ()

    def beyond(self, basis: np.ndarray) -> np.ndarray:
        """(graph, contrast): what the covariates' `basis` leaves of the contrasts.

        By the Frisch-Waugh theorem, a pair's slope on one of these alone is that contrast's effect.
        """
        residuals = linear.residuals(self.values, basis)
        if not self.jointly or len(self.contrasts) == 1:
            return residuals
        # Each column of the pseudo-inverse's transpose is orthogonal to all the other contrasts.
        duals = np.linalg.pinv(residuals, rtol=linear.RANK_TOLERANCE).T
        squares = (duals**2).sum(axis=0)
        return duals / np.where(squares > 1e-12 * squares.max(), squares, np.inf)

    def filled(self, basis: np.ndarray) -> "Target":
        """With its fit to the covariates' `basis` where it was not observed.

        The residuals are then 0 there, and elsewhere those of a fit to the observed graphs alone.
        So all that follows from the residuals needs no special case.
        """
        if self.observed.all():
            return self
        known = self.observed
        slopes = np.linalg.lstsq(basis[known], self.values[known], linear.RANK_TOLERANCE)[0]
        return replace(self, values=np.where(known[:, None], self.values, basis @ slopes))

    def on_all_graphs(self, rows: np.ndarray, fill: Any = 0) -> np.ndarray:
        """From a row for each observed graph, one for every graph."""
        padded = np.full((len(self.observed), *rows.shape[1:]), fill, rows.dtype)
        padded[self.observed] = rows
        return padded

    def share_left(self, basis: np.ndarray, further: np.ndarray) -> float:
        """Of the target's variance beyond the `basis`, the share that `further` columns leave."""
        basis = linear.span(basis[self.observed])
        before = linear.residuals(self.values[self.observed], basis)
        after = linear.residuals(before, linear.basis(further[self.observed], basis))
        return float(np.sum(after**2) / (np.sum(before**2) or np.inf))


def covariates_in(target: str, table: pd.DataFrame) -> tuple[str, ...]:
    """The target, or both sides of an interaction. A column may have a colon in its own name."""
    if ":" not in target or schema.coordinate_name(target) in table:
        return (target,)
    names = tuple(name.strip() for name in target.split(":"))
    if len(names) != 2 or names[0] == names[1]:
        raise InputError(f"An interaction has two covariates, as dx:sex does, and not '{target}'.")
    return names


def target_of(columns: Columns, name: str, kind: Kind, references: Sequence[str] = ()) -> Target:
    """`references` are like "dx=TC". Where either `kind` will do, two values are two classes."""
    observed = observed_mask(columns.table, name)
    if observed.sum() < 2:
        raise InputError(f"'{name}' is known for {count(int(observed.sum()), 'graph')} only.")
    complete = _complete(columns.of_graphs(observed), name, kind, references)
    target = replace(complete, observed=observed)
    values = target.on_all_graphs(complete.values, complete.values.mean(axis=0))
    classes = None if complete.classes is None else target.on_all_graphs(complete.classes, -1)
    return replace(target, values=values, classes=classes)


def observed_mask(table: pd.DataFrame, target: str) -> np.ndarray:
    """(graph,): whether it has a value of the target."""
    names = covariates_in(target, table)
    return np.all([schema.column(table, name).notna() for name in names], axis=0)


def _complete(columns: Columns, name: str, kind: Kind, references: Sequence[str]) -> Target:
    """The target of graphs that all have it."""
    parts = [
        _single(columns, each, kind, references) for each in covariates_in(name, columns.table)
    ]
    if len(parts) == 1:
        return parts[0]
    if kind != "either":
        raise InputError(f"'{name}' is an interaction, which only `jointembed associate` tests.")
    first, second = parts
    if len(first.contrasts) * len(second.contrasts) > MOST_CLASSES:
        raise InputError(f"'{name}' has too many combinations of classes. Merge some classes.")
    products = first.values[:, :, None] * second.values[:, None, :]
    return Target(
        name,
        covariates=(first.name, second.name),
        contrasts=[f"({a}) × ({b})" for a in _named(first) for b in _named(second)],
        values=products.reshape(len(columns), -1),
        weights=np.outer(first.weights, second.weights).ravel(),
        observed=first.observed,
        jointly=all(part.jointly or len(part.contrasts) == 1 for part in parts),
    )


def _single(columns: Columns, name: str, kind: Kind, references: Sequence[str]) -> Target:
    everywhere = np.ones(len(columns), bool)
    numbers = None if kind == "classes" else columns.numbers(name)
    if kind == "number" and numbers is None:
        remedy = "" if columns[name].dtype.kind not in "iuf" else f" Or add --numbers {name}."
        raise InputError(
            f"'{name}' holds classes, such as {columns[name].iloc[0]}, and regression needs "
            f"numbers. For classes, use `jointembed classify`.{remedy}"
        )
    stated = [each.partition("=")[2] for each in references if each.partition("=")[0] == name]
    if numbers is not None:
        looks_like_classes = len(np.unique(numbers)) == 2 or stated
        if kind == "number" or columns.says_number(name) or not looks_like_classes:
            values = (numbers - numbers.min())[:, None]
            return Target(name, (name,), [f"{PER_UNIT} {name}"], values, np.ones(1), everywhere)

    classes, names = columns.classes(name)
    if len(names) > min(MOST_CLASSES, _MOST_ENTRIES // len(classes)):
        return Target(
            name,
            covariates=(name,),
            contrasts=[],
            values=np.empty((len(classes), 0)),
            weights=np.empty(0),
            observed=everywhere,
            classes=classes,
            class_names=names,
            names_individuals=True,
        )
    indicators = np.eye(len(names))[classes]
    reference = _reference(name, names, stated)
    if reference is None:
        contrasts = [f"{level} {AGAINST_THE_REST}" for level in names]
        weights = 1 - indicators.mean(axis=0)
    else:
        contrasts = [f"{level} minus {names[reference]}" for level in np.delete(names, reference)]
        indicators = np.delete(indicators, reference, axis=1)
        weights = np.ones(len(contrasts))
    return Target(
        name,
        covariates=(name,),
        contrasts=contrasts,
        values=indicators,
        weights=weights,
        observed=everywhere,
        jointly=reference is not None,
        classes=classes,
        class_names=names,
        names_individuals=names_subjects(columns[name]),
    )


def _reference(name: str, class_names: np.ndarray, stated: list[str]) -> int | None:
    """The number of the class that the others are compared with, if there is one."""
    texts = as_texts(pd.Series(class_names, dtype=object))
    if stated:
        if stated[-1] not in texts:
            raise InputError(f"No graph has {name}={stated[-1]}. {suggestion(stated[-1], texts)}")
        return texts.index(stated[-1])
    controls = [number for number, text in enumerate(texts) if _CONTROL.fullmatch(text)]
    if len(controls) == 1:
        return controls[0]
    return 0 if len(texts) == 2 else None


def _named(part: Target) -> list[str]:
    """In an interaction, classes that are only codes need their covariate's name."""
    return [f"{part.name} {each}" if each[:1].isdigit() else each for each in part.contrasts]
