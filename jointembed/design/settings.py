"""The options that state a study's design, or overrule the one that is found."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from jointembed.settings import REPEATABLE, Seed, Settings

# Two measures of each graph that can be named like covariates.
TOTAL_WEIGHT = "total_weight"
MISSING_PAIRS = "missing_pairs"
# In `ignore`, these stand for the graphs' stored order, and for that and their near copies.
ORDER = "order"
GRAPH = "graph"
ALL_TARGETS = "all"
# The least p-value of n flips is 1 / (n + 1), so fewer than this cannot reach 0.05.
_FEWEST_FLIPS = 19


def may_be_pattern(target: str) -> bool:
    """Only the table can tell, since a covariate may have such a name."""
    return target == ALL_TARGETS or "*" in target or "?" in target


def _none_as_no_names(value: Any) -> Any:
    return () if value is None else value


def _pairs_from_mapping(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [f"{name}={level}" for name, level in value.items()]
    return value


def _with_equals_signs(references: tuple[str, ...]) -> tuple[str, ...]:
    for reference in references:
        if "=" not in reference:
            raise ValueError(f"'reference' cannot be {reference!r}. Write it like dx=control.")
    return references


def _enough_flips(count: int) -> int:
    if 0 < count < _FEWEST_FLIPS:
        raise ValueError(
            f"With {count} flips no p-value can reach 0.05. Raise --permutations to at least "
            f"{_FEWEST_FLIPS}."
        )
    return count


Names = Annotated[tuple[str, ...], REPEATABLE, BeforeValidator(_none_as_no_names)]
References = Annotated[
    Names, BeforeValidator(_pairs_from_mapping), AfterValidator(_with_equals_signs)
]
Permutations = Annotated[int, Field(ge=0, le=10**6), AfterValidator(_enough_flips)]


class DesignSettings(Settings):
    """A verb's own settings declare `target` and `permutations` again, with their help."""

    target: Any
    adjust: Names = Field(
        (), description="Test over and above this covariate, or total_weight. May be repeated."
    )
    group: Names = Field(
        (),
        description="Graphs that share this covariate, such as a subject or a family, belong "
        "together. Columns with such names need no option. May be repeated.",
    )
    strata: str | None = Field(None, description="Adjust for this covariate, as categories.")
    blocks: int | None = Field(
        None,
        ge=3,
        description="Take the graphs as a series in time, whose folds are this many stretches.",
    )
    classes: Names = Field((), description="Take this covariate as categories. May be repeated.")
    numbers: Names = Field(
        (), description="Take this covariate as a number, with a straight line. May be repeated."
    )
    ignore: Names = Field(
        (),
        description="This covariate is no site, subject or time, though it looks like one. The "
        "name order ignores the graphs' order, and graph also their near copies. May be repeated.",
    )
    permutations: Permutations = 999
    seed: Seed = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.blocks and self.group:
            raise ValueError(
                "--blocks is for one series and --group for repeated scans, so give only one. "
                "For a series from each subject, use --group alone."
            )
        if both := set(self.classes) & set(self.numbers):
            raise ValueError(f"'{min(both)}' cannot be in both --classes and --numbers.")
        if both := set(self.ignore) & set(self.group):
            raise ValueError(f"'{min(both)}' cannot be in both --ignore and --group.")
        return self

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target,)

    @property
    def adjusted(self) -> list[str]:
        """The covariates that the user asked to adjust for."""
        names = [*self.adjust, self.strata] if self.strata else self.adjust
        return list(dict.fromkeys(names))

    # Only some verbs have these options.

    @property
    def takes_patterns(self) -> bool:
        return False

    @property
    def references(self) -> tuple[str, ...]:
        return ()

    @property
    def held_out(self) -> str | None:
        return None
