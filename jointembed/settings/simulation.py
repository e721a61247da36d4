"""Options of `simulate`."""

from pydantic import Field

from jointembed.settings.base import Seed, Settings


class SimulationSettings(Settings):
    graphs: int = Field(100, ge=1, le=2**26, description="Number of graphs.")
    vertices: int = Field(100, ge=2, le=10**7, description="Number of vertices.")
    chunk_size: int | None = Field(None, ge=1, description="Graphs in each stored chunk.")
    seed: Seed = 0
