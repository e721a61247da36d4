"""Options of `changes`."""

from pydantic import Field

from jointembed.analyses.inference.settings import Top
from jointembed.analyses.series.settings import Ignore, Period, Time
from jointembed.features.weights import AUTO, WeightsOrAuto
from jointembed.settings import Settings, Where


class ChangesSettings(Settings):
    period: Period = "auto"
    time: Time = None
    ignore: Ignore = ()
    weights: WeightsOrAuto = Field(
        AUTO, description="Transform of the weights: auto is share, or raw if some are negative."
    )
    penalty: float = Field(
        1.0,
        ge=0,
        le=10**6,
        description="The log Bayes factor that a change must exceed. Raise it for fewer changes.",
    )
    top: Top = 10
    where: Where = ()
