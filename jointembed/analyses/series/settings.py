"""The options that overrule what is found of a series' order and cycle."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, WrapValidator

from jointembed.design.settings import Names


def _period(value: Any, validate: Any) -> Any:
    try:
        return validate("none" if value is None or value is False else value)
    except ValidationError:
        raise ValueError(
            f"'period' cannot be {value!r}: give auto, none, or a number of snapshots from 2."
        ) from None


Period = Annotated[
    Annotated[int, Field(ge=2)] | Literal["auto", "none"],
    WrapValidator(_period),
    Field(description="Snapshots in one cycle, such as 7 for days; or auto, or none."),
]
Time = Annotated[
    str | None,
    Field(description="The covariate that orders the graphs. By default, the one with dates."),
]
Ignore = Annotated[
    Names,
    Field(description="This covariate does not order the graphs, though it looks like a time."),
]
