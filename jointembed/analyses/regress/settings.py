"""Options of `regress`."""

from typing import Annotated

from pydantic import Field

from jointembed.analyses.inference.settings import By, Permutations, PredictSettings, Top
from jointembed.settings import REPEATABLE


class RegressSettings(PredictSettings):
    adjust: Annotated[tuple[str, ...], REPEATABLE] = Field(
        (), description="Test the loadings over and above this covariate. May be repeated."
    )
    permutations: Permutations = Field(999, description="Shuffles for the permutation test.")
    top: Top = 10
    by: By = None
