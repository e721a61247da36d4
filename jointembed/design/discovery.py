"""Working out a study's design from its options, its covariates and a sketch of its graphs.

Where the right analysis can be known it is chosen, and `Design.sentence` says so. Where it cannot,
an `InputError` asks.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from jointembed.design import linear, series
from jointembed.design.columns import Columns, names_sites, names_units
from jointembed.design.flips import Flips, linear_p_value
from jointembed.design.series import Series
from jointembed.design.settings import GRAPH, MISSING_PAIRS, DesignSettings
from jointembed.design.study import LEAST_SHARE_LEFT, Design
from jointembed.design.targets import Kind, Target, target_of
from jointembed.design.terms import Terms
from jointembed.design.units import Units
from jointembed.english import count, in_words
from jointembed.errors import InputError, listing

# The least p-value of u units is 2^(1 − u), so fewer than this cannot reach 0.05.
_FEWEST_UNITS = 6
# An adjusted category with no more graphs than this in its average level holds matched sets.
_LARGEST_MATCHED_SET = 3
# The p-value below which the number of missing pairs goes with a target, and the flips that find
# it. A higher level would notice weaker links, and adjust more often for none.
_MISSING_LEVEL = 0.01
_MISSING_FLIPS = 999
# Scans that are stored side by side make neighbours alike, as in a series. They are the better
# explanation once near copies leave no more than this share of the graphs as units.
_SHARE_LEFT_BY_SCANS = 0.75
_NO_SITE = "(none)"  # the level of a graph whose site is not known


def design_of(
    table: pd.DataFrame, settings: DesignSettings, kind: Kind, sketch: np.ndarray
) -> Design:
    """The design of the graphs whose covariates are in `table`, for targets of this `kind`."""
    columns = _columns_of(table, settings)
    targets = [target_of(columns, name, kind, settings.references) for name in settings.targets]
    candidates = _without_a_role(columns, settings, targets)
    units = Units.by_columns(columns, _groups(columns, settings, candidates))
    found = _confounders(columns, settings, targets, candidates, units)
    columns = _with_sites_as_classes(columns, found)
    terms = Terms.of(columns, [*settings.adjusted, *found], units.count)
    design = Design(settings, columns, targets, terms, found, units, sketch.astype(float))
    for target in targets:
        _require_classes_that_repeat(design, target)
        _require_something_left(design, target)
    design = _with_dependence(design)
    _require_enough_units(design)
    return design


# What the covariates say


def _columns_of(table: pd.DataFrame, settings: DesignSettings) -> Columns:
    as_classes = [*settings.classes, settings.strata] if settings.strata else settings.classes
    columns = Columns(table, as_classes, settings.numbers)
    referred_to = [reference.partition("=")[0] for reference in settings.references]
    # A misspelt name must not pass for an option that has no effect.
    columns.stored_names({*as_classes, *settings.numbers, *settings.ignored, *referred_to})
    return columns


def _without_a_role(columns: Columns, settings: DesignSettings, targets: list[Target]) -> list[str]:
    """The covariates that may turn out to name subjects or sites."""
    if any(target.names_individuals for target in targets):
        return []
    of_targets = [name for target in targets for name in target.covariates]
    taken = columns.stored_names([*of_targets, *settings.group, *settings.ignored])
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
            # Folds must not split a matched pair, whose one half would give the other away.
            is_category = values.dtype.kind not in "iufM" or columns.says_classes(name)
            has_small_sets = is_category and _LARGEST_MATCHED_SET * values.nunique() >= len(values)
            # Adjusting for only a few subjects is the way to ask about them alone.
            is_group = (names_units(values) or has_small_sets) and values.nunique() >= _FEWEST_UNITS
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
    """Sites and scanners, and the number of missing pairs if that goes with a target."""
    taken = columns.stored_names([*settings.adjusted, *units.groups])
    candidates = [name for name in candidates if name not in taken]
    found = [name for name in candidates if names_sites(columns[name])]
    if all(not each.main_effects and names_sites(columns[each.name]) for each in targets):
        found = []  # a question about sites is not to be asked beyond their scanners
    if settings.held_out and columns[settings.held_out].name in candidates:
        found.append(str(columns[settings.held_out].name))
    if MISSING_PAIRS in candidates and columns[MISSING_PAIRS].nunique() > 1:
        ranks = columns[MISSING_PAIRS].rank().to_numpy()[:, None]
        flips = Flips(units.of_graph, np.ones((len(ranks), 1)), None, settings.seed)
        p_values = [linear_p_value(flips, _MISSING_FLIPS, each.values, ranks) for each in targets]
        if min(p_values) < _MISSING_LEVEL:
            found.append(MISSING_PAIRS)
    return list(dict.fromkeys(found))


def _with_sites_as_classes(columns: Columns, found: list[str]) -> Columns:
    """Nobody asked for these, so a graph is not dropped for lacking one."""
    sites = [name for name in found if name != MISSING_PAIRS and not columns.says_number(name)]
    table = columns.table.copy()
    for name in sites:
        if table[name].hasnans:
            table[name] = table[name].astype(object).where(table[name].notna(), _NO_SITE)
    return Columns(table, [*columns.as_classes, *sites], columns.as_numbers)


# What the graphs say


def _with_dependence(design: Design) -> Design:
    """As a series, or with near copies in one unit, if the graphs are so."""
    settings, table = design.settings, design.columns.table
    ignored = list(design.columns.stored_names(settings.ignored))
    *by_time, as_stored = series.possible_series(table.drop(columns=ignored))
    if settings.blocks:
        return _as_series(design, by_time[0] if by_time else as_stored)
    if design.matches_individuals:
        return design

    targets = [target.values for target in design.targets]
    basis = linear.basis(np.hstack([design.covariates_of(each) for each in design.targets]))
    # A screen of many traits would leave nothing of the sketch, so only the first few count.
    beyond_targets = linear.extended(basis, np.hstack(targets)[:, : len(design) // 2])

    def has_memory(order: Series) -> bool:
        drifts = any(order.has_drifting_target(target, basis) for target in targets)
        return drifts and order.has_alike_neighbours(design.sketch, beyond_targets, table)

    are_single = design.units.count == len(design)
    for order in by_time:
        if are_single and (order.has_even_steps(table) or has_memory(order)):
            return _as_series(design, order)
    if GRAPH in settings.ignore:
        return design
    residuals = linear.residuals(design.sketch, beyond_targets)
    units = design.units.with_near_copies(residuals, settings.seed)
    are_scans = units.count <= _SHARE_LEFT_BY_SCANS * len(design)
    # A time that is ignored is most likely the stored order too.
    ignores_time = any(series.possible_series(table[ignored])[:-1])
    if are_single and not are_scans and not ignores_time and has_memory(as_stored):
        return _as_series(design, as_stored)
    return replace(design, units=units)


def _as_series(design: Design, order: Series) -> Design:
    return replace(design, series=order, units=Units(order.runs()))


# Stopping to ask


def _require_classes_that_repeat(design: Design, target: Target) -> None:
    if target.classes is None or target.class_names is None:
        return
    groups = design.units.groups
    units_in_class = pd.Series(design.units.of_graph).groupby(target.classes).nunique()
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


def _require_something_left(design: Design, target: Target) -> None:
    if target.values.size == 0:
        return
    intercept = linear.span(design.terms.matrix[:, :1])
    for name in design.found:
        share = target.share_left(intercept, Terms.of(design.columns, [name], len(design)).matrix)
        if share < LEAST_SHARE_LEFT:
            raise InputError(
                f"'{target.name}' can hardly be told from '{name}', which accounts for "
                f"{1 - share:.0%} of it. So a difference between the graphs might be due to "
                f"either. Add --adjust {name} to test what is left, or --ignore {name} if that "
                "cannot affect the graphs."
            )
    basis = design.basis_of(target)
    if not linear.basis(target.values, basis).size:
        adjusted = listing([*design.terms.coding.levels, *target.main_effects])
        cause = f"follows exactly from {adjusted}" if adjusted else "hardly varies"
        raise InputError(
            f"Nothing is left to explain: '{target.name}' {cause}. Choose another target, or "
            "adjust for less."
        )
    if len(design) - basis.shape[1] < 2:
        raise InputError(
            f"Too little is left to test '{target.name}' on: there are {len(design):,} graphs "
            f"and {basis.shape[1]:,} terms. Add graphs, or adjust for less."
        )


def _require_enough_units(design: Design) -> None:
    units, settings = design.units, design.settings
    if units.count >= (_FEWEST_UNITS if settings.permutations else 2):
        return
    too_few = f"No p-value can reach 0.05 with fewer than {_FEWEST_UNITS}."
    if units.groups:
        name = units.groups[0]
        change = "leave out --group, and add" if settings.group else "add"
        raise InputError(
            f"Graphs with the same {in_words(units.groups)} are not independent, which leaves "
            f"{count(units.count, 'unit')}. {too_few} To ask only about these few, {change} "
            f"--ignore {name}, and --adjust {name} if there are several."
        )
    remedy = "Add graphs."
    if units.near_copies:
        remedy = "If graphs that are alike are independent all the same, add --ignore graph."
    raise InputError(f"There are only {units.count} independent graphs. {too_few} {remedy}")
