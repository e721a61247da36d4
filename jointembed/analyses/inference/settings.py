"""Options that the analyses of a trait share."""

from typing import Annotated

from pydantic import Field

from jointembed.design.settings import TOTAL_WEIGHT, DesignSettings, Permutations, may_be_pattern
from jointembed.features.weights import WeightsOrAuto
from jointembed.settings import COMMA_SEPARATED, PathText, Where

Top = Annotated[int, Field(ge=1, le=10**5, description="How many vertices and edges to list.")]
By = Annotated[
    str | None,
    Field(
        description="Sum within and between the groups in this column of the vertex table, or in "
        "this result of communities. By default, the first text column with 2 to 12 groups."
    ),
]
Covariates = Annotated[
    PathText | None, Field(description="A table of further covariates, joined by graph id.")
]
IdColumn = Annotated[
    str | None, Field(description="Its column of ids, if unclear; 'none' joins in order.")
]
Missing = Annotated[
    tuple[str, ...],
    COMMA_SEPARATED,
    Field(description="Marks of a missing covariate besides n/a and the like, such as -999."),
]


class TraitSettings(DesignSettings):
    """The options of every analysis of a target."""

    where: Where = ()
    covariates: Covariates = None
    id_column: IdColumn = None
    missing: Missing = ()

    @property
    def needed(self) -> list[str]:
        """The covariates without which a graph is dropped, besides the targets."""
        names = [*self.adjusted, *self.group]
        return [*names, self.held_out] if self.held_out else names

    def covariates_used(self) -> list[str]:
        if self.covariates:
            return []  # that table may supply them
        # Only the table can tell an interaction or a pattern from a name that looks like one.
        targets = [name for name in self.targets if not may_be_pattern(name) and ":" not in name]
        names = [name for name in [*targets, *self.needed] if name != TOTAL_WEIGHT]
        return names + super().covariates_used()


class ValidationSettings(TraitSettings):
    """The options of the analyses that predict a target, by cross-validation."""

    target: str = Field(description="The covariate to predict.")
    permutations: Permutations = Field(999, description="Sign flips for the test; 0 skips it.")
    folds: int = Field(
        10, ge=2, description="Cross-validation folds; as many as graphs leaves one out at a time."
    )
    hold_out: str | None = Field(
        None, description="Make one fold of each value of this covariate, such as a site."
    )
    refit: bool = Field(True, description="Given a fit, fit it again inside each fold.")
    weights: Annotated[tuple[WeightsOrAuto, ...], COMMA_SEPARATED] = Field(
        (),
        description="Given a collection, the transforms to predict from. The default, auto, "
        "chooses by the kind of weights.",
    )

    @property
    def held_out(self) -> str | None:
        return self.hold_out

    @property
    def by_ridge(self) -> bool:
        """Whether a collection would be learnt by ridge regression."""
        return True
