"""Studies whose graphs say nothing about the target, though a careless test finds that they do.

Each takes a source of graphs and a generator, and gives a `Study`. Its target is `y`, unless it
names another. No study has any option but the target and what to adjust for.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import cohorts
from benchmarks.series import autoregressive

VERTICES = 20


class Study(NamedTuple):
    stack: np.ndarray
    covariates: pd.DataFrame
    adjust: tuple[str, ...] = ()
    target: str = "y"


class Source(NamedTuple):
    """`draw(rng, count)` gives independent graphs, less the `mean`. Pairs have the `spread`."""

    mean: np.ndarray
    spread: np.ndarray
    draw: Callable

    def pattern(self, rng):
        """An effect on all pairs, of about one standard deviation."""
        half = np.triu(rng.normal(size=self.mean.shape), 1)
        return (half + half.T + 1) / 2**0.5 * self.spread


def from_stack(stack):
    mean = stack.mean(axis=0)

    def draw(rng, count):
        return stack[rng.choice(len(stack), count, replace=False)] - mean

    return Source(mean, stack.std(axis=0), draw)


@cache
def source(name):
    if name == "abide":
        return from_stack(cohorts.abide(regions=slice(2, 2 + 5 * VERTICES, 5)))
    if name in ("mrn114", "mrn114-counts"):
        stack = cohorts.mrn114("graphml").to_xarray().values.astype(float)
        stack = stack[:, 5 : 5 + 3 * VERTICES : 3, 5 : 5 + 3 * VERTICES : 3]
        return from_stack(stack if name == "mrn114-counts" else np.log1p(stack))

    def draw(rng, count):
        """Noise of each pair, of each vertex, and of the whole graph."""
        halves = rng.normal(size=(count, VERTICES, VERTICES))
        halves += rng.normal(size=(count, VERTICES, 1)) / 2 + rng.normal(size=(count, 1, 1)) / 4
        return halves + halves.mT

    return Source(np.full((VERTICES, VERTICES), 5.0), np.full((VERTICES, VERTICES), 1.66), draw)


def study(source, deviations, adjust=(), target="y", **columns):
    stack = (source.mean + deviations) * (1 - np.eye(len(source.mean)))
    return Study(stack, cohorts.table(**columns), adjust, target)


def times(values, pattern):
    return np.multiply.outer(np.asarray(values, float), pattern)


def groups(rng, *sizes):
    return rng.permutation(np.repeat(["a", "b", "c", "d"][: len(sizes)], sizes))


def scans(source, rng, person, share):
    """Graphs that have this `share` of their variance in common with the same person's others."""
    drawn = source.draw(rng, person.max() + 1 + len(person))
    return share**0.5 * drawn[person] + (1 - share) ** 0.5 * drawn[person.max() + 1 :]


def number(source, rng):
    return study(source, source.draw(rng, 80), y=rng.normal(size=80))


def twenty_people(source, rng):
    return study(source, source.draw(rng, 20), y=groups(rng, 10, 10))


def unequal_groups(source, rng):
    return study(source, source.draw(rng, 100), y=groups(rng, 70, 30))


def rare_class(source, rng):
    return study(source, source.draw(rng, 100), y=groups(rng, 95, 5))


def subjects(source, rng):
    subject = rng.permutation(np.repeat(np.arange(32), [1, 2, 3, 3] * 8))
    y = rng.normal(size=32)[subject]
    return study(source, scans(source, rng, subject, 0.5), y=y, subject=subject)


def families(source, rng):
    family = rng.permutation(np.repeat(np.arange(36), [1, 2, 3] * 12))
    y = rng.normal(size=36)[family] + rng.normal(size=72) / 2 > 0
    return study(source, scans(source, rng, family, 0.3), y=y, family_id=family)


def unnamed_scans(source, rng):
    person = rng.permutation(np.repeat(np.arange(30), 2))
    return study(source, scans(source, rng, person, 0.75), y=rng.normal(size=30)[person])


def duplicates(source, rng):
    original = rng.permutation(np.r_[:60, :20])
    return study(source, source.draw(rng, 60)[original], y=groups(rng, 30, 30)[original])


def noisier_minority(source, rng):
    y = groups(rng, 70, 30)
    return study(source, source.draw(rng, 100) * np.where(y == "b", 2, 1)[:, None, None], y=y)


def _by_site(source, rng, site):
    return source.draw(rng, len(site)) + np.array([source.pattern(rng) for _ in range(4)])[site]


def site_with_target(source, rng):
    site = np.repeat(np.arange(4), 20)  # the cohort is sorted by site
    y = rng.random(80) < np.array([0.2, 0.8, 0.3, 0.7])[site]
    return study(source, _by_site(source, rng, site), y=y, site=np.array(list("ABCD"))[site])


def coded_sites(source, rng):
    place = rng.integers(4, size=80)
    y = np.array([0, 2, -1, 1])[place] + rng.normal(size=80)
    return study(source, _by_site(source, rng, place), ("place",), y=y, place=place + 1)


def unequal_sites(source, rng):
    site = groups(rng, 80, 20)
    spread = np.where(site == "b", 3, 1)
    deviations = source.draw(rng, 100) * spread[:, None, None] + times(site == "b", source.spread)
    return study(source, deviations, y=spread * rng.normal(size=100) + (site == "b"), site=site)


def curve_in_age(source, rng):
    age = rng.uniform(8, 80, 80)
    curve = ((age - 40) / 20) ** 2
    deviations = source.draw(rng, 80) + times(curve, source.pattern(rng))
    return study(source, deviations, ("age",), y=curve + rng.normal(size=80), age=age)


def missing_ages(source, rng):
    """As a user runs it once `--missing=-999` has been asked for, and given to `import`."""
    age = rng.normal(40, 10, 80)
    deviations = source.draw(rng, 80) + times(age / 10, source.pattern(rng))
    y = age / 10 + rng.normal(size=80)
    return study(source, deviations, ("age",), y=y, age=np.where(np.arange(80) < 4, np.nan, age))


def heavy_tails(source, rng):
    deviations = source.draw(rng, 80) * np.abs(rng.standard_t(2, (80, 1, 1)))
    return study(source, deviations, y=rng.standard_t(2, 80))


def _series(source, rng, phi):
    deviations = source.draw(rng, 100)
    for t in range(1, 100):
        deviations[t] = phi * deviations[t - 1] + (1 - phi**2) ** 0.5 * deviations[t]
    return deviations


def series(source, rng):
    y = autoregressive(rng, 0.8, 100)
    return study(source, _series(source, rng, 0.8), y=y, time=np.arange(100))


def undated_series(source, rng):
    """Two patterns drift beneath noise that does not, and nothing says that this is a series."""
    drifting = sum(times(autoregressive(rng, 0.9, 100), source.pattern(rng)) for _ in range(2))
    y = autoregressive(rng, 0.9, 100)
    return study(source, source.draw(rng, 100) + drifting / 2, y=y > np.median(y))


def interaction(source, rng):
    dx, sex = groups(rng, 50, 30), groups(rng, 55, 25)
    effects = times(dx == "b", source.pattern(rng)) + times(sex == "b", source.pattern(rng))
    return study(source, source.draw(rng, 80) + effects, target="dx:sex", dx=dx, sex=sex)


def group_by_visit(source, rng):
    """A tenth of the visits are missed."""
    subject, visit = np.divmod(np.sort(rng.choice(80, 72, replace=False)), 2)
    arm = groups(rng, 20, 20)[subject]
    effects = times(arm == "b", source.pattern(rng)) + times(visit, source.pattern(rng))
    deviations = scans(source, rng, subject, 0.6) + effects
    return study(source, deviations, target="arm:visit", arm=arm, visit=visit, subject=subject)


DESIGNS = {
    design.__name__.replace("_", "-"): design
    for design in (
        number,
        twenty_people,
        unequal_groups,
        rare_class,
        subjects,
        families,
        unnamed_scans,
        duplicates,
        noisier_minority,
        site_with_target,
        coded_sites,
        unequal_sites,
        curve_in_age,
        missing_ages,
        heavy_tails,
        series,
        undated_series,
        interaction,
        group_by_visit,
    )
}
