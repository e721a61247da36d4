"""Options of `report`."""

from typing import Annotated

from pydantic import Field

from jointembed.settings import REPEATABLE, Settings


class ReportSettings(Settings):
    title: str = Field("jointembed report", description="The page's heading.")
    color: Annotated[tuple[str, ...], REPEATABLE] = Field(
        (), description="Colour the loadings by this covariate; may be repeated."
    )

    def covariates_used(self) -> list[str]:
        return list(self.color)
