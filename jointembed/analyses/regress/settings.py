"""Options of `regress`."""

from pydantic import Field

from jointembed.analyses.inference.settings import By, Permutations, Top, ValidationSettings


class RegressSettings(ValidationSettings):
    permutations: Permutations = Field(999, description="Shuffles for the permutation test.")
    top: Top = 10
    by: By = None
