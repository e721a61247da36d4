"""Options of `cluster-graphs`."""

from pydantic import Field

from jointembed.analyses.inference.settings import Covariates, IdColumn, Missing, Top
from jointembed.design.settings import Names
from jointembed.features.weights import AUTO, WeightsOrAuto
from jointembed.settings import CountOrAuto, Seed, Settings, Where


class ClusterGraphsSettings(Settings):
    n_clusters: CountOrAuto = Field("auto", description="Number of clusters, or auto to choose it.")
    adjust: Names = Field(
        (),
        description="Take this covariate's part out first. Sites need no option. May be repeated.",
    )
    ignore: Names = Field(
        (), description="This covariate is no site, though it looks like one. May be repeated."
    )
    classes: Names = Field((), description="Take this covariate as categories. May be repeated.")
    numbers: Names = Field(
        (), description="Take this covariate as a number, with a straight line. May be repeated."
    )
    weights: WeightsOrAuto = Field(
        AUTO, description="Transform of the weights: auto is share, or raw if some are negative."
    )
    top: Top = 10
    where: Where = ()
    covariates: Covariates = None
    id_column: IdColumn = None
    missing: Missing = ()
    seed: Seed = 0

    def covariates_used(self) -> list[str]:
        return [] if self.covariates else [*self.adjust, *super().covariates_used()]
