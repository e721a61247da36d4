"""Options of `report`."""

from typing import Annotated

from pydantic import Field

from jointembed.settings import REPEATABLE, Settings, Where


class ReportSettings(Settings):
    title: str = Field("jointembed report", description="The page's heading.")
    color: Annotated[tuple[str, ...], REPEATABLE] = Field(
        (), description="Colour the loadings by this covariate; may be repeated."
    )
    where: Where = ()

    def covariates_used(self) -> list[str]:
        return [*self.color, *super().covariates_used()]
