"""Options of `predict`."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from jointembed.analyses.inference.settings import Covariates, IdColumn, Missing
from jointembed.errors import InputError
from jointembed.settings import PathText, Settings, Where


class PredictSettings(Settings):
    graphs: PathText | None = Field(None, description="In a job, the collection of new graphs.")
    extrapolate: bool = Field(
        False, description="Predict graphs whose weights or density are far from those trained on."
    )
    where: Where = ()
    covariates: Covariates = None
    id_column: IdColumn = None
    missing: Missing = ()

    def covariates_used(self) -> list[str]:
        return []  # they are those of the new graphs

    def check_job(self, stages: Mapping[str, Any]) -> None:
        if not self.graphs:
            raise InputError('[predict] needs the new graphs, as in graphs = "new.zarr".')

    def check_sweep(self) -> None:
        raise InputError("Predictions have no score to sweep. Leave this table out.")
