"""Options of `associate`."""

from typing import Annotated

from pydantic import Field

from jointembed.analyses.inference.settings import By, Top, TraitSettings
from jointembed.features.weights import WEIGHTS_HELP, WeightsName
from jointembed.settings import REPEATABLE


class AssociateSettings(TraitSettings):
    target: Annotated[tuple[str, ...], REPEATABLE] = Field(
        min_length=1, description="The covariate to test: numbers or classes. May be repeated."
    )
    weights: WeightsName = Field("raw", description=WEIGHTS_HELP)
    permutations: int = Field(999, ge=1, le=10**6, description="Shuffles, which all tests share.")
    top: Top = 10
    by: By = None

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.target))
