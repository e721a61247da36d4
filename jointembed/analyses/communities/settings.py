"""Options of `communities`."""

from pydantic import Field

from jointembed.features.weights import AUTO, WeightsOrAuto
from jointembed.settings import CountOrAuto, Seed, Settings, Where


class CommunitiesSettings(Settings):
    n_communities: CountOrAuto = Field(
        "auto", description="Number of communities, or auto to choose it on hidden pairs."
    )
    weights: WeightsOrAuto = Field(
        AUTO, description="Transform of the weights: auto is share, or raw if some are negative."
    )
    where: Where = ()
    seed: Seed = 0
