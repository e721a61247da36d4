"""Options of `interpret`."""

from typing import Annotated

from pydantic import Field

from jointembed.settings.base import PathText, Seed, Settings

Top = Annotated[int, Field(ge=1, le=10**5, description="How many vertices and edges to list.")]
By = Annotated[
    str | None,
    Field(
        description="Sum within and between the groups in this column of the vertex table; "
        "by default its first text column with 2 to 12 groups."
    ),
]


class InterpretSettings(Settings):
    top: Top = 10
    by: By = None
    resamples: int = Field(
        20, ge=0, le=10**4, description="Refits on resampled graphs, which measure stability."
    )
    group: str | None = Field(
        None, description="The covariate that names each graph's subject, to resample subjects."
    )
    covariates: PathText | None = Field(
        None, description="A table of further covariates, joined by graph id."
    )
    id_column: str | None = Field(None, description="Its column of ids; by default the first.")
    seed: Seed = 0
