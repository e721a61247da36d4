"""Options of `score`."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from jointembed.errors import InputError
from jointembed.settings import PathText, Settings, Where


class ScoreSettings(Settings):
    pairs: PathText | None = Field(None, description="In a job, the table of pairs to score.")
    where: Where = ()

    def check_job(self, stages: Mapping[str, Any]) -> None:
        if not self.pairs:
            raise InputError('[score] needs the pairs, as in pairs = "pairs.csv".')

    def check_sweep(self) -> None:
        raise InputError("Scores of pairs have no one figure to sweep. Leave this table out.")
