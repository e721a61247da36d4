"""Options that the analyses of a trait share."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from jointembed.features.weights import WeightsName
from jointembed.settings import COMMA_SEPARATED, REPEATABLE, PathText, Seed, Settings, Where

Permutations = Annotated[int, Field(ge=0, le=10**6)]
Top = Annotated[int, Field(ge=1, le=10**5, description="How many vertices and edges to list.")]
By = Annotated[
    str | None,
    Field(
        description="Sum within and between the groups in this column of the vertex table; "
        "by default its first text column with 2 to 12 groups."
    ),
]
Covariates = Annotated[
    PathText | None, Field(description="A table of further covariates, joined by graph id.")
]
IdColumn = Annotated[
    str | None, Field(description="Its column of ids; by default the one that matches.")
]
Missing = Annotated[
    tuple[str, ...],
    COMMA_SEPARATED,
    Field(description="Its marks of a missing value besides n/a and the like, such as -999."),
]
Group = Annotated[
    str | None,
    Field(description="The covariate that names each graph's subject, if scans are repeated."),
]
TOTAL_WEIGHT = "total_weight"  # it can be named like a covariate
# The kernel's views unless --weights names others. The baselines use the first.
DEFAULT_VIEWS = ("log", "raw", "rank", "binary")


class TraitSettings(Settings):
    """The options of every analysis of a target."""

    target: Any
    adjust: Annotated[tuple[str, ...], REPEATABLE] = Field(
        (), description="Test over and above this covariate, or total_weight. May be repeated."
    )
    group: Group = None
    strata: str | None = Field(
        None, description="Adjust for this category, such as a site, and shuffle only within it."
    )
    blocks: int | None = Field(
        None,
        ge=3,
        description="For a time series: cut it into this many runs of consecutive graphs, such as "
        "5, which stay together in folds and shuffles.",
    )
    where: Where = ()
    covariates: Covariates = None
    id_column: IdColumn = None
    missing: Missing = ()
    seed: Seed = 0

    @model_validator(mode="after")
    def _one_kind_of_dependence(self) -> Self:
        if self.blocks and self.group:
            raise ValueError(
                "--blocks is for one series and --group for repeated scans, so give only one. "
                "For a series from each subject, use --group alone."
            )
        return self

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target,)

    @property
    def needed(self) -> list[str]:
        """The covariates without which a graph is dropped, with the targets first."""
        names = [*self.targets, *self.adjust]
        if self.strata:
            names.append(self.strata)
        return names

    def covariates_used(self) -> list[str]:
        if self.covariates:
            return []  # that table may supply them
        names = [name for name in (*self.needed, self.group) if name and name != TOTAL_WEIGHT]
        return names + super().covariates_used()


class ValidationSettings(TraitSettings):
    """The options of the analyses that predict a target, by cross-validation."""

    target: str = Field(description="The covariate to predict.")
    folds: int = Field(
        10, ge=2, description="Cross-validation folds; as many as graphs leaves one out at a time."
    )
    refit: bool = Field(True, description="Given a fit, fit it again inside each fold.")
    weights: Annotated[tuple[WeightsName, ...], COMMA_SEPARATED] = Field(
        (),
        description="Given a collection, the transforms to predict from; by default "
        f"{','.join(DEFAULT_VIEWS)}.",
    )
