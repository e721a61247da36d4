"""Options of `simulate sbm` and `simulate overlapping-sbm`. The defaults are the standard cases."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from jointembed.settings.simulation import SimulationSettings

Probability = Annotated[float, Field(ge=0, le=1)]
Vertices = Annotated[int, Field(ge=2, le=10**7, description="Number of vertices.")]
Blocks = Annotated[int, Field(ge=1, le=1000, description="Number of blocks, of equal size.")]


class BlockModelSettings(SimulationSettings):
    vertices: Vertices = 200
    blocks: Blocks = 4

    @model_validator(mode="after")
    def _no_empty_block(self) -> Self:
        if self.blocks > self.vertices:
            raise ValueError(
                f"{self.blocks} blocks are too many for {self.vertices} vertices. "
                f"Use --blocks {self.vertices} or less."
            )
        return self


class SbmSettings(BlockModelSettings):
    within: Probability = Field(0.5, description="Probability of an edge inside a block.")
    between: Probability = Field(0.05, description="Probability of an edge between blocks.")


class OverlappingSbmSettings(BlockModelSettings):
    vertices: Vertices = 400
    blocks: Blocks = 5
    primary: Probability = Field(0.6, description="Probability when the primary blocks agree.")
    secondary: Probability = Field(
        0.3, description="Probability when one's secondary block is the other's primary."
    )
    between: Probability = Field(0.1, description="Probability of any other edge.")
