"""Options of `report`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from jointembed.settings.base import Settings


def _one_or_more(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


class ReportSettings(Settings):
    title: str = Field("jointembed report", description="The page's heading.")
    color: Annotated[tuple[str, ...], BeforeValidator(_one_or_more)] = Field(
        (), description="Colour the loadings by this covariate; may be repeated."
    )
