"""Options that the analyses of a fit share."""

from typing import Annotated

from pydantic import Field

from jointembed.settings import PathText, Seed, Settings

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
IdColumn = Annotated[str | None, Field(description="Its column of ids; by default the first.")]


class PredictSettings(Settings):
    target: str = Field(description="The covariate to predict.")
    group: str | None = Field(
        None, description="The covariate that names each graph's subject, if scans are repeated."
    )
    covariates: Covariates = None
    id_column: IdColumn = None
    folds: int = Field(
        10, ge=2, description="Cross-validation folds; as many as graphs leaves one out at a time."
    )
    refit: bool = Field(True, description="Fit the embedding again inside each fold.")
    seed: Seed = 0

    def covariates_used(self) -> list[str]:
        names = [self.target, *getattr(self, "adjust", ()), self.group]
        return [] if self.covariates else list(filter(None, names))
