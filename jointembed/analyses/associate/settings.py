"""Options of `associate`."""

from typing import Annotated, Literal

from pydantic import Field

from jointembed.analyses.inference.settings import By, Top, TraitSettings
from jointembed.design.settings import Permutations, References
from jointembed.features.weights import AUTO, WeightsOrAuto
from jointembed.settings import REPEATABLE, Settings


class AssociateSettings(TraitSettings):
    target: Annotated[tuple[str, ...], REPEATABLE] = Field(
        min_length=1,
        description="The covariate to test: numbers, classes, or an interaction such as dx:sex. "
        "May be repeated.",
    )
    reference: References = Field(
        (),
        description="The class that effects are measured from, as in dx=TC; by default one that is "
        "named like a control. May be repeated.",
    )
    weights: WeightsOrAuto = Field(
        AUTO, description="Transform of the edge weights; auto chooses by the kind of weights."
    )
    permutations: Permutations = Field(999, ge=1, description="Sign flips, which all tests share.")
    top: Top = 10
    by: By = None

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.target))

    @property
    def references(self) -> tuple[str, ...]:
        return self.reference


class TableSettings(Settings):
    of: Literal["vertices", "groups", "edges"] = Field(
        "vertices", description="What each row is about."
    )
