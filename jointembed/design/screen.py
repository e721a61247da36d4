"""A screen of many traits: the covariates that `--target all` or a pattern stands for."""

from fnmatch import fnmatchcase

import pandas as pd

from jointembed import schema
from jointembed.design.columns import names_scan_lengths, names_sites, names_times, names_units
from jointembed.design.settings import (
    ALL_TARGETS,
    MISSING_PAIRS,
    TOTAL_WEIGHT,
    DesignSettings,
    may_be_pattern,
)
from jointembed.errors import InputError, listing, warn


def target_names(table: pd.DataFrame, settings: DesignSettings) -> dict[str, bool]:
    """Each target, and whether the user named it. One that only matches may be skipped."""
    names: dict[str, bool] = {}
    for target in settings.targets:
        is_column = schema.coordinate_name(target) in table
        if is_column or not (settings.takes_patterns and may_be_pattern(target)):
            names[target] = True
        else:
            names |= {name: names.get(name, False) for name in _matching(table, settings, target)}
    return names


def _matching(table: pd.DataFrame, settings: DesignSettings, pattern: str) -> list[str]:
    """Without those that have a part in the design, or are not the user's own."""
    with_roles = [*settings.adjusted, *settings.group, *settings.ignore]
    taken = {schema.coordinate_name(name) for name in [*with_roles, TOTAL_WEIGHT, MISSING_PAIRS]}
    as_stored = schema.coordinate_name(pattern)
    matching, left_out = [], []
    for name, values in table.items():
        if name in taken or not (pattern == ALL_TARGETS or fnmatchcase(str(name), as_stored)):
            continue
        if part_in_study(values):
            left_out.append(str(name))
        else:
            matching.append(str(name))
    if not matching:
        raise InputError(
            f"--target {pattern} matches no trait. Sites, subjects, times, scan lengths and what "
            f"is adjusted for do not count. The covariates are {listing(table.columns)}."
        )
    if left_out and pattern != ALL_TARGETS:
        warn(
            f"--target {pattern} leaves out what looks like an id, a site, a subject, a time or a "
            f"scan length: {listing(left_out)}. To test such a column, name it with --target."
        )
    return matching


def part_in_study(values: pd.Series) -> str | None:
    """What a column holds if it describes the study, and None if it may be a trait."""
    checks = {
        "sites": names_sites,
        "subjects or families": names_units,
        "scan lengths": names_scan_lengths,
        "times": names_times,
    }
    for part, check in checks.items():
        if check(values):
            return part
    return "ids" if values.dtype.kind not in "biufM" and values.dropna().is_unique else None
