"""Working out a study's design from its options, its covariates and a sketch of its graphs.

Where the right analysis can be known it is chosen, and `Design.sentence` says so. Where it cannot,
an `InputError` asks.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from jointembed.design import linear
from jointembed.design.columns import (
    FEWEST_UNITS,
    Columns,
    names_scan_lengths,
    names_sites,
    names_times,
    names_units,
)
from jointembed.design.flips import Flips, linear_p_value
from jointembed.design.screen import target_names
from jointembed.design.series import Series, series_by_times
from jointembed.design.settings import GRAPH, MISSING_PAIRS, ORDER, DesignSettings
from jointembed.design.study import LEAST_SHARE_LEFT, Design
from jointembed.design.targets import Kind, Target, covariates_in, target_of
from jointembed.design.terms import Terms
from jointembed.design.units import Units
from jointembed.english import count, in_words
from jointembed.errors import InputError, listing

# An adjusted category with no more graphs than this in its average level holds matched sets.
_LARGEST_MATCHED_SET = 3
# The p-value below which the number of missing pairs goes with a target, and the flips that find
# it. A higher level would notice weaker links, and adjust more often for none.
_MISSING_LEVEL = 0.01
_MISSING_FLIPS = 999
# Scans that lie side by side make neighbours alike, as in a series. They can be the better
# explanation once near copies leave no more than this share of the graphs as units.
_SHARE_LEFT_BY_SCANS = 0.75
# Scan lengths are adjusted for if the other covariates leave this share of their variance. A higher
# limit would let larger differences within a site pass.
_LEAST_OWN_LENGTH = 0.01
_NO_SITE = "(none)"  # the level of a graph whose site is not known


def design_of(
    table: pd.DataFrame,
    settings: DesignSettings,
    kind: Kind,
    sketch: np.ndarray,
    has_steady_weights: bool = True,
) -> Design:
    """The design of the graphs whose covariates are in `table`, for targets of this `kind`.

    An analysis `has_steady_weights` if it can keep to weights whose mean noise does not shift.
    """
    screen = _Screen(target_names(table, settings))
    columns = _columns_of(table, settings, list(screen.is_named))
    targets = []
    for name in screen.is_named:
        with screen.checking(name):
            targets.append(target_of(columns, name, kind, settings.references))
    targets = screen.kept(targets)
    candidates = _without_a_role(columns, settings, targets)
    units = Units.by_columns(columns, _groups(columns, settings, candidates))
    found = _confounders(columns, settings, targets, candidates, units)
    _require_one_role(columns, targets, [*units.groups, *found])
    columns = _with_gaps_filled(columns, found, units)
    confounded = _confounded_lengths(columns, targets, found) if has_steady_weights else None
    found = [name for name in found if name != confounded]
    found = [name for name in found if not _follows_from_others(columns, name, settings, found)]
    terms = Terms.of(columns, [*settings.adjusted, *found], units.count)
    design = Design(settings, columns, targets, terms, found, units, sketch.astype(float))
    design = replace(design, confounded_lengths=confounded)
    found_terms = {name: Terms.of(columns, [name], len(design)).matrix for name in found}
    for target in targets:
        with screen.checking(target.name):
            _require_classes_that_repeat(design, target)
            _require_something_left(design, target, found_terms)
    design = _with_dependence(replace(design, targets=screen.kept(targets)))
    _require_enough_units(design)
    for target in design.targets:
        with screen.checking(target.name):
            _require_enough_observed(design, target)
    targets = [target.filled(design.basis_of(target)) for target in screen.kept(targets)]
    return replace(design, targets=targets, skipped=screen.skipped)


class _Screen:
    """A target that cannot be tested is an error if the user named it, and is skipped if not."""

    def __init__(self, is_named: dict[str, bool]) -> None:
        self.is_named = is_named
        self.skipped: dict[str, str] = {}

    @contextmanager
    def checking(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self.is_named[name]:
                raise
            self.skipped[name] = str(error)

    def kept(self, targets: list[Target]) -> list[Target]:
        kept = [target for target in targets if target.name not in self.skipped]
        if not kept:
            raise InputError(f"No trait can be tested. {next(iter(self.skipped.values()))}")
        return kept


# What the covariates say


def _columns_of(table: pd.DataFrame, settings: DesignSettings, targets: list[str]) -> Columns:
    as_classes = [*settings.classes, settings.strata] if settings.strata else settings.classes
    columns = Columns(table, as_classes, settings.numbers)
    # A misspelt name must not pass for an option that has no effect.
    columns.stored_names({*as_classes, *settings.numbers, *_ignored(columns, settings)})
    of_targets = [name for target in targets for name in covariates_in(target, table)]
    for reference in settings.references:
        if reference.partition("=")[0] not in of_targets:
            raise InputError(
                f"--reference {reference} is of no target. Choose from: {listing(of_targets)}."
            )
    return columns


def _ignored(columns: Columns, settings: DesignSettings) -> list[str]:
    """The covariates among `ignore`."""
    return [name for name in settings.ignore if name in columns.table or name not in (GRAPH, ORDER)]


def _without_a_role(columns: Columns, settings: DesignSettings, targets: list[Target]) -> list[str]:
    """The covariates that may turn out to name subjects or sites."""
    if all(target.names_individuals for target in targets):
        return []
    of_every_target = set.intersection(*(set(target.covariates) for target in targets))
    taken = columns.stored_names([*of_every_target, *settings.group, *_ignored(columns, settings)])
    return [name for name in columns.table.columns if name not in taken]


def _groups(columns: Columns, settings: DesignSettings, candidates: list[str]) -> list[str]:
    """Those of --group, and each covariate that names subjects, families or matched sets."""
    groups = list(settings.group)
    if settings.blocks:
        return groups
    adjusted = columns.stored_names(settings.adjusted)
    for name in candidates:
        values = columns[name]
        if name in adjusted:
            if not names_units(values):
                columns.numbers(name)  # refuses numbers that one bad cell has turned into text
            # Folds must not split a matched pair, whose one half would give the other away.
            is_category = values.dtype.kind not in "iufM" or columns.says_classes(name)
            has_small_sets = is_category and _LARGEST_MATCHED_SET * values.nunique() >= len(values)
            # Adjusting for only a few subjects is the way to ask about them alone.
            is_group = (names_units(values) or has_small_sets) and values.nunique() >= FEWEST_UNITS
        else:
            is_group = names_units(values)
        if is_group and values.dropna().duplicated().any():
            groups.append(name)
    return groups


def _confounders(
    columns: Columns,
    settings: DesignSettings,
    targets: list[Target],
    candidates: list[str],
    units: Units,
) -> list[str]:
    """Sites, scanners and scan lengths, and the missing pairs if they go with a target."""
    taken = columns.stored_names([*settings.adjusted, *units.groups])
    candidates = [name for name in candidates if name not in taken]
    found = [name for name in candidates if names_sites(columns[name])]
    if settings.held_out and columns[settings.held_out].name in candidates:
        found.append(str(columns[settings.held_out].name))
    if not any(names_scan_lengths(columns[name]) for name in settings.adjusted):
        found += [name for name in candidates if names_scan_lengths(columns[name])][:1]
    if MISSING_PAIRS in candidates and columns[MISSING_PAIRS].nunique() > 1:
        ranks = columns[MISSING_PAIRS].rank().to_numpy()[:, None]
        flips = Flips(units.of_graph, np.ones((len(ranks), 1)), None, settings.seed)
        p_values = (linear_p_value(flips, _MISSING_FLIPS, each.values, ranks) for each in targets)
        # Among very many traits, some would go with it by chance alone.
        if len(targets) * _MISSING_LEVEL >= 1 or any(p < _MISSING_LEVEL for p in p_values):
            found.append(MISSING_PAIRS)
    return list(dict.fromkeys(found))


def _confounded_lengths(columns: Columns, targets: list[Target], found: list[str]) -> str | None:
    """The column of scan lengths, if adjusting for it would leave too little of every target."""
    intercept = linear.basis(np.empty((len(columns), 0)))
    for name in found:
        if names_scan_lengths(columns[name]):
            terms = Terms.of(columns, [name], len(columns)).matrix
            shares = [each.share_left(intercept, terms) for each in targets if each.values.size]
            return name if max(shares, default=1) < LEAST_SHARE_LEFT else None
    return None


def _follows_from_others(
    columns: Columns, name: str, settings: DesignSettings, found: list[str]
) -> bool:
    """Whether these are scan lengths that the other covariates, such as the sites, nearly fix.

    Those then adjust for the length too. Its own slope would rest on a few scans, and be absurd.
    """
    if not names_scan_lengths(columns[name]):
        return False
    others = [each for each in [*settings.adjusted, *found] if each != name]
    basis = linear.span(Terms.of(columns, others, len(columns)).matrix)
    lengths = Terms.of(columns, [name], len(columns)).matrix[:, 1:]
    return bool(np.mean(linear.residuals(lengths, basis) ** 2) < _LEAST_OWN_LENGTH)


def _with_gaps_filled(columns: Columns, found: list[str], units: Units) -> Columns:
    """Nobody asked for the `found` covariates, so no graph is dropped for lacking one.

    Sites and subjects may be numbered, and become classes here.
    """
    lengths = [name for name in found if names_scan_lengths(columns[name])]
    sites = [name for name in found if name not in (MISSING_PAIRS, *lengths)]
    sites = [name for name in sites if not columns.says_number(name)]
    subjects = [name for name in units.groups if not columns.says_number(name)]
    table = columns.table.copy()
    for name in lengths:
        table[name] = table[name].fillna(table[name].median())
    for name in sites:
        if table[name].hasnans:
            table[name] = table[name].astype(object).where(table[name].notna(), _NO_SITE)
    return Columns(table, [*columns.as_classes, *sites, *subjects], columns.as_numbers)


# What the graphs say


def _with_dependence(design: Design) -> Design:
    """As a series, or with near copies in one unit, if the graphs are so."""
    orders = _orders(design)
    if design.settings.blocks:
        return _as_series(design, orders[0])
    if design.matches_individuals:
        return design
    distinct = [design.targets[0], *(each for each in design.targets if each.main_effects)]
    basis = linear.basis(np.hstack([design.covariates_of(each) for each in distinct]))
    units = _with_near_copies(design, basis)
    if design.units.count == len(design):  # a series from each subject is one unit already
        for order in orders:
            if _is_series(design, order, basis, units):
                return _as_series(design, order)
    return replace(design, units=units)


def _orders(design: Design) -> list[Series]:
    """Those in which the graphs may be a series: by each column of times, and last as stored."""
    settings, table = design.settings, design.columns.table
    ignored = list(design.columns.stored_names(_ignored(design.columns, settings)))
    orders = series_by_times(table.drop(columns=ignored))
    # A time that is ignored is most likely the stored order too.
    ignores_time = any(names_times(table[name]) for name in ignored)
    ignores_order = ignores_time or GRAPH in settings.ignore or ORDER in settings.ignore
    if settings.blocks or not ignores_order:
        orders.append(Series(np.arange(len(table)), None))
    return orders


def _with_near_copies(design: Design, basis: np.ndarray) -> Units:
    """Beyond the covariates' `basis`, and any class so small that it might pass for copies."""
    if GRAPH in design.settings.ignore:
        return design.units
    for target in design.targets:
        # The classes of many traits would leave nothing of the sketch.
        if target.classes is not None and target.values.size and basis.shape[1] < len(design) / 2:
            sizes = np.bincount(target.classes[target.observed])
            small = np.flatnonzero(sizes <= len(design) / FEWEST_UNITS)
            basis = linear.extended(basis, 1.0 * (target.classes[:, None] == small))
    residuals = linear.residuals(design.sketch, basis)
    return design.units.with_near_copies(residuals, design.settings.seed)


def _is_series(design: Design, order: Series, basis: np.ndarray, with_copies: Units) -> bool:
    """Even steps are enough, unless some graphs are near copies. Else the series must show."""
    table = design.columns.table
    if order.has_even_steps(table) and not with_copies.near_copies:
        return True
    targets = [target.values for target in design.targets]
    if not any(order.has_drifting_target(target, basis) for target in targets):
        return False
    # A screen of many traits would leave nothing of the sketch, so only the first few count.
    basis = linear.extended(basis, np.hstack(targets)[:, : len(design) // 2])
    if not order.has_alike_neighbours(design.sketch, basis, table):
        return False
    may_be_scans = FEWEST_UNITS <= with_copies.count <= _SHARE_LEFT_BY_SCANS * len(design)
    residuals = linear.residuals(design.sketch, basis)
    return not may_be_scans or order.has_alike_strangers(residuals, with_copies.of_graph)


def _as_series(design: Design, order: Series) -> Design:
    return replace(design, series=order, units=Units(order.runs()))


# Stopping to ask


def _require_one_role(columns: Columns, targets: list[Target], of_design: list[str]) -> None:
    for target in targets:
        if len(targets) > 1 and not target.main_effects and columns[target.name].name in of_design:
            raise InputError(
                f"'{target.name}' is a target, and the others' tests must allow for it as a site "
                f"or a subject. Test it on its own, or add --ignore {target.name} if it is neither."
            )


def _require_classes_that_repeat(design: Design, target: Target) -> None:
    if target.classes is None or target.class_names is None:
        return
    groups = design.units.groups
    units_in_class = pd.Series(design.units.of_graph).groupby(target.classes).nunique().loc[0:]
    alone = target.class_names[units_in_class == 1]
    if len(alone) == 0:
        return
    if alone.dtype.kind == "f":
        remedy = "For a measurement, use `jointembed regress`."
    elif groups and len(alone) == len(target.class_names):
        remedy = f"To match their scans, leave out --group, and add --ignore {groups[0]}."
    else:
        remedy = "Merge such classes, or leave those graphs out with --where."
    raise InputError(
        f"'{target.name}' has classes of only one {in_words(groups) or 'graph'} "
        f"({listing(alone, 4)}), which cannot be both learnt and tested. {remedy}"
    )


def _require_something_left(
    design: Design, target: Target, found_terms: dict[str, np.ndarray]
) -> None:
    if target.values.size == 0:
        return
    intercept = linear.span(design.terms.matrix[:, :1])
    for name, terms in found_terms.items():
        share = target.share_left(intercept, terms)
        if share < LEAST_SHARE_LEFT:
            remedies = [f"--adjust {name} to test what is left"] if share > 1e-9 else []
            if names_scan_lengths(design.columns[name]):
                remedies.append(
                    "--weights fisher with this target alone, since length does not shift that"
                )
            elif name != MISSING_PAIRS and design.columns[name].nunique() >= FEWEST_UNITS:
                remedies.append(f"--group {name} to take each {name} as one unit")
            remedies.append(f"--ignore {name} only if that cannot affect the graphs")
            raise InputError(
                f"'{target.name}' can hardly be told from '{name}', which accounts for "
                f"{1 - share:.0%} of it. So a difference between the graphs might be due to "
                f"either. Add {', or '.join(remedies)}."
            )
    basis = design.basis_of(target)[target.observed]
    if not target.observed.all():
        basis = linear.span(basis)
    if not linear.basis(target.values[target.observed], basis).size:
        adjusted = listing([*design.terms.coding.levels, *target.main_effects])
        cause = f"follows exactly from {adjusted}" if adjusted else "hardly varies"
        raise InputError(
            f"Nothing is left to explain: '{target.name}' {cause}. Choose another target, or "
            "adjust for less."
        )
    if len(basis) - basis.shape[1] < 2:
        raise InputError(
            f"Too little is left to test '{target.name}' on: there are {len(basis):,} graphs "
            f"and {basis.shape[1]:,} terms. Add graphs, or adjust for less."
        )


def _require_enough_observed(design: Design, target: Target) -> None:
    if not target.observed.all() and design.n_units(target) < FEWEST_UNITS:
        raise InputError(
            f"'{target.name}' is known for only {count(design.n_units(target), 'independent unit')}"
            f", and no p-value can reach 0.05 with fewer than {FEWEST_UNITS}."
        )


def _require_enough_units(design: Design) -> None:
    units, settings = design.units, design.settings
    if units.count >= (FEWEST_UNITS if settings.permutations else 2):
        return
    too_few = f"No p-value can reach 0.05 with fewer than {FEWEST_UNITS}."
    if units.groups:
        name = min(units.groups, key=lambda group: design.columns[group].nunique())
        change = "leave out --group, and add" if name in settings.group else "add"
        raise InputError(
            f"Graphs with the same {in_words(units.groups)} are not independent, which leaves "
            f"{count(units.count, 'unit')}. {too_few} To ask only about these few, {change} "
            f"--ignore {name}, and --adjust {name} if there are several."
        )
    remedy = "Add graphs."
    if units.near_copies:
        remedy = (
            "The others are near copies. If they are independent after all, add --ignore graph."
        )
    raise InputError(f"There are only {units.count} independent graphs. {too_few} {remedy}")
