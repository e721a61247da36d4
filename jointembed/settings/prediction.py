"""Options of `regress` and `classify`."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from jointembed.settings.base import PathText, Seed, Settings
from jointembed.settings.interpretation import By, Top

Permutations = Annotated[int, Field(ge=0, le=10**6)]


class PredictSettings(Settings):
    target: str = Field(description="The covariate to predict.")
    group: str | None = Field(
        None, description="The covariate that names each graph's subject, if scans are repeated."
    )
    covariates: PathText | None = Field(
        None, description="A table of further covariates, joined by graph id."
    )
    id_column: str | None = Field(None, description="Its column of ids; by default the first.")
    folds: int = Field(
        10, ge=2, description="Cross-validation folds; as many as graphs leaves one out at a time."
    )
    refit: bool = Field(True, description="Fit the embedding again inside each fold.")
    seed: Seed = 0


class RegressSettings(PredictSettings):
    adjust: tuple[str, ...] = Field(
        (), description="Test the loadings over and above this covariate. May be repeated."
    )
    permutations: Permutations = Field(999, description="Shuffles for the permutation test.")
    top: Top = 10
    by: By = None

    @field_validator("adjust", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        # Not split at commas, which a column's name may hold.
        return (value,) if isinstance(value, str) else value


class ClassifySettings(PredictSettings):
    classifier: Literal["nearest", "logistic"] = Field(
        "nearest", description="1-nearest neighbour, or logistic regression."
    )
    permutations: Permutations | None = Field(
        None, description="Shuffles for the permutation test: by default 999, or 199 for logistic."
    )

    @property
    def n_permutations(self) -> int:
        """Logistic regression gets fewer, since each of them trains it again in every fold."""
        if self.permutations is not None:
            return self.permutations
        return 199 if self.classifier == "logistic" else 999
