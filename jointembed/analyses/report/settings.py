"""Options of `report`."""

from typing import Annotated, Literal

from pydantic import Field

from jointembed.settings import COMMA_SEPARATED, REPEATABLE, Settings, Where


class ReportSettings(Settings):
    title: str = Field("jointembed report", description="The page's heading.")
    color: Annotated[tuple[str, ...], REPEATABLE] = Field(
        (), description="Colour the loadings by this covariate; may be repeated."
    )
    where: Where = ()
    by: str | None = Field(
        None,
        description="Group the vertices of collections and fits by this column of theirs, or by "
        "this result of communities.",
    )
    figures: Annotated[tuple[Literal["svg", "pdf", "png"], ...], COMMA_SEPARATED] = Field(
        (), description="Also save each figure in these formats, in a folder beside the page."
    )
    glass_brain: bool = Field(
        False, description="Draw networks in a glass brain; x, y and z must be MNI coordinates."
    )

    def covariates_used(self) -> list[str]:
        return [*self.color, *super().covariates_used()]
