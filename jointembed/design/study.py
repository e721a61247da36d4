"""A study's design, and all that the analyses ask of it. `discovery` works it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from jointembed.design import draws, linear, spread
from jointembed.design.columns import Columns
from jointembed.design.flips import Flips, linear_p_value
from jointembed.design.series import Series
from jointembed.design.settings import GRAPH, DesignSettings
from jointembed.design.targets import Target
from jointembed.design.terms import Terms
from jointembed.design.units import Units
from jointembed.english import count, in_words
from jointembed.errors import InputError, listing

# A covariate that nobody asked for must leave this share of the target's variance. With less, the
# test would rest on a few graphs, and finding nothing would say nothing.
LEAST_SHARE_LEFT = 0.1
# The p-value below which the graphs are weighted as groups of unequal spread. A higher one guards
# against smaller differences, and more often costs a little power for none.
_SPREAD_LEVEL = 0.05
# A series is cut into so many stretches, unless --blocks says otherwise. With more, neighbouring
# stretches are less independent. With fewer, intervals are wider.
_STRETCHES = 5


@dataclass(frozen=True, eq=False)
class Design:
    """What is tested, beyond what, and which graphs belong together."""

    settings: DesignSettings
    columns: Columns
    targets: list[Target]
    terms: Terms
    found: list[str]  # the covariates among the terms that the user did not ask for
    units: Units
    sketch: np.ndarray  # (graph, k): numbers whose distances are about those between the graphs
    series: Series | None = None
    # The column of scan lengths, if it goes too closely with a target to be adjusted for.
    confounded_lengths: str | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)  # traits of a screen, with the reasons
    spread_p_values: dict[str, float] = field(default_factory=dict)  # those known so far

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def covariates_used(self) -> list[str]:
        names = [name for target in self.targets for name in target.covariates]
        names += [*self.terms.coding.levels, *self.units.groups]
        if self.series and self.series.time:
            names.append(self.series.time)
        if self.confounded_lengths:
            names.append(self.confounded_lengths)
        if self.settings.held_out:
            names.append(self.settings.held_out)
        return list(dict.fromkeys(names))

    @property
    def matches_individuals(self) -> bool:
        """Whether the target names the subjects. Their scans are then to be matched, not joined."""
        return all(target.names_individuals for target in self.targets)

    # Tests

    def covariates_of(self, target: Target) -> np.ndarray:
        """(graph, term): all that a target is tested beyond, beginning with the terms' matrix."""
        parts = [self.terms.matrix]
        main_effects = [
            name for name in target.main_effects if name not in self.terms.coding.levels
        ]
        if main_effects:
            terms = Terms.of(
                self.columns.of_graphs(target.observed), main_effects, self.units.count
            )
            parts.append(target.on_all_graphs(terms.matrix[:, 1:]))
        if self._has_trend(target):
            parts.append(self._trend)
        return np.hstack(parts)

    def basis_of(self, target: Target) -> np.ndarray:
        """(graph, rank): the span of those covariates, with the intercept first."""
        return linear.basis(self.covariates_of(target)[:, 1:])

    def flips(self, target: Target, lengths: np.ndarray | None = None) -> Flips:
        """Given the `lengths` (graph,) of the graphs' residuals, a noisier one counts for less."""
        units, basis = self.units.of_graph, self.basis_of(target)
        decorrelation = None
        if self.series:
            # Among the graphs that have the target, or a gap would be a jump in all series alike.
            known = target.observed
            series, to_known = self.series.of_graphs(known), sp.eye_array(len(self)).tocsr()[known]
            matrix = series.decorrelation(
                target.values[known], self.sketch[known], linear.span(basis[known])
            )
            decorrelation = aslinearoperator(to_known.T @ matrix @ to_known)
        elif self.units.groups and self.units.count < len(self):
            # Not for graphs that only likeness has joined: their differences were chosen for being
            # small, and magnifying those would give false findings.
            residuals = linear.residuals(self.sketch, linear.extended(basis, target.values))
            decorrelation = self.units.decorrelation(residuals)
        weights = np.ones(len(self))
        if lengths is not None:
            if self.has_unequal_spread(target):
                lengths = spread.expected_lengths(lengths, linear.extended(basis, target.values))
            if not self.series:
                # One weight for each subject, so that what its scans share still cancels.
                lengths = np.sqrt(linear.unit_means(lengths[:, None] ** 2, units)[units, 0])
            weights = 1 / lengths
        # A graph that lacks the target gets the weight 0, before it is mixed with any other.
        if decorrelation is not None:
            decorrelation = _diagonal(weights) @ decorrelation @ _diagonal(target.observed)
        elif lengths is not None or not target.observed.all():
            decorrelation = _diagonal(weights * target.observed)
        return Flips(units, self.covariates_of(target), decorrelation, self.settings.seed)

    def n_units(self, target: Target) -> int:
        """Those that have the target."""
        return len(np.unique(self.units.of_graph[target.observed]))

    def spread_p_value(self, target: Target) -> float:
        """Whether the graphs' distances from their fitted values go with the target.

        This is Levene's test, on ranks and by flips.
        """
        if target.values.size == 0:
            return np.nan
        if target.name not in self.spread_p_values:
            ranks = spread.ranked_distances(self.sketch, self.basis_of(target), target.values)
            self.spread_p_values[target.name] = linear_p_value(
                self.flips(target), self.settings.permutations, target.values, ranks[:, None]
            )
        return self.spread_p_values[target.name]

    def has_unequal_spread(self, target: Target) -> bool:
        return self.spread_p_value(target) <= _SPREAD_LEVEL

    def noise_goes_with(self, target: Target) -> bool:
        """If so, a transform that noise shifts would find a difference where there is none."""
        return bool(self.confounded_lengths) or self.has_unequal_spread(target)

    @cached_property
    def _trend(self) -> np.ndarray:
        """(graph, 1): the place in time, in standard units."""
        assert self.series is not None
        place = self.series.place[:, None]
        return (place - place.mean()) / place.std()

    def _has_trend(self, target: Target) -> bool:
        """Any two things that drift go together. But a target that is the time asks about that."""
        if self.series is None:
            return False
        return target.share_left(linear.span(self.terms.matrix), self._trend) >= LEAST_SHARE_LEFT

    # Cross-validation

    def folds(self, most: int, *strata: np.ndarray) -> np.ndarray:
        """(graph,): each one's fold, from 0, with the classes of any `strata` spread evenly."""
        if self.settings.held_out:
            return self._folds_by_site(self.settings.held_out)
        if self.series:
            return self.series.stretches(min(most, self.settings.blocks or most))
        categories = [pd.factorize(self.columns[name])[0] for name in self.terms.categories]
        return draws.deal_folds(self.units.of_graph, most, self.settings.seed, *strata, *categories)

    @property
    def holds_out_new_sites(self) -> bool:
        """Whether each fold is a level of a category, which its model has therefore never seen."""
        if not self.settings.held_out:
            return False
        held_out = self.columns[self.settings.held_out].name
        return held_out in self.columns.stored_names(self.terms.categories)

    @property
    def clusters(self) -> np.ndarray:
        """(graph,): parts that are independent without any decorrelation, for intervals."""
        if self.series:
            return self.series.stretches(self.settings.blocks or _STRETCHES)
        return self.units.of_graph

    def _folds_by_site(self, name: str) -> np.ndarray:
        sites, _ = self.columns.classes(name)
        if draws.unit_values(sites, self.units.of_graph) is None and not self.series:
            n_sites = pd.Series(sites).groupby(self.units.of_graph).transform("nunique")
            ignored = self.units.groups[0] if self.units.groups else GRAPH
            raise InputError(
                f"Some graphs that are joined by {self._ties} have different values of '{name}' "
                f"({listing(self.columns.table.index[n_sites > 1], 4)}), so one would be trained "
                "on while the other is held out. Leave such graphs out with --where or, if they "
                f"do not belong together, add --ignore {ignored}."
            )
        return sites

    # In words

    @property
    def sentence(self) -> str:
        sentence = f"The {len(self):,} graphs were taken as {self._units_phrase()}"
        adjusted = [self._term_phrase(name) for name in self.terms.coding.levels]
        if any(self._has_trend(target) for target in self.targets):
            adjusted.append("a steady trend")
        if any(target.main_effects for target in self.targets):
            adjusted.append("the main effects of an interaction")
        if adjusted:
            sentence += f", and the analysis was adjusted for {in_words(adjusted, 20)}"
        if self.confounded_lengths:
            sentence += (
                f"; {self.confounded_lengths} can hardly be told from the target, so only weights "
                "that a scan's length does not shift were used"
            )
        return sentence + "."

    def _units_phrase(self) -> str:
        n_units = self.units.count
        if self.series:
            order = f"by {self.series.time}" if self.series.time else "in their stored order"
            return f"a series {order}, in {n_units:,} runs with the autocorrelation taken out"
        if n_units == len(self):
            return "independent"
        return f"{n_units:,} independent units, joined by {self._ties}"

    @property
    def _ties(self) -> str:
        ties = [f"the same {name}" for name in self.units.groups]
        if self.units.near_copies:
            ties.append(f"being near copies ({count(len(self.units.near_copies), 'set')})")
        return in_words(ties)

    def _term_phrase(self, name: str) -> str:
        coding = self.terms.coding
        if levels := coding.levels[name]:
            return f"{name} ({len(levels):,} categories)"
        if name in coding.reciprocals:
            return f"1 / {name}"
        return f"{name} (a spline)" if name in coding.knots else name


def _diagonal(weights: np.ndarray) -> LinearOperator:
    """It keeps the precision of what it multiplies, and is quicker than a sparse matrix."""

    def times(values: np.ndarray) -> np.ndarray:
        return values * weights.astype(values.dtype)[:, None]

    return LinearOperator((len(weights),) * 2, None, matmat=times, rmatmat=times, dtype=float)
