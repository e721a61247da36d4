"""Options of `changes`."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from jointembed.analyses.inference.settings import Top
from jointembed.errors import InputError
from jointembed.features.settings import JOINT_METHODS
from jointembed.settings import Settings, Where


class ChangesSettings(Settings):
    penalty: float = Field(
        1.0,
        ge=0,
        le=10**6,
        description="The log Bayes factor that a change must exceed. Raise it for fewer changes.",
    )
    top: Top = 10
    where: Where = ()

    def check_job(self, stages: Mapping[str, Any]) -> None:
        if "embed" in stages and stages["embed"].method not in JOINT_METHODS:
            raise InputError(
                "[changes] needs components: in [embed], use the method joint or greedy."
            )
