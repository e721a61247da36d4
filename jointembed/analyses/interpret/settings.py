"""Options of `interpret`."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from jointembed.analyses.inference.settings import By, Covariates, IdColumn, Missing, Top
from jointembed.errors import InputError
from jointembed.features.settings import JOINT_METHODS
from jointembed.settings import Seed, Settings, Where


class InterpretSettings(Settings):
    top: Top = 10
    by: By = None
    resamples: int = Field(
        20, ge=0, le=10**4, description="Refits on resampled graphs, which measure stability."
    )
    group: str | None = Field(
        None,
        description="The covariate that names each graph's subject, for test-retest reliability.",
    )
    where: Where = ()
    covariates: Covariates = None
    id_column: IdColumn = None
    missing: Missing = ()
    seed: Seed = 0

    def covariates_used(self) -> list[str]:
        if self.covariates:
            return []  # that table may supply them
        names = super().covariates_used()
        return [self.group, *names] if self.group else names

    def check_job(self, stages: Mapping[str, Any]) -> None:
        if "embed" in stages and stages["embed"].method not in JOINT_METHODS:
            raise InputError(
                "[interpret] needs components: in [embed], use the method joint or greedy."
            )
