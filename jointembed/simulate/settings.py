"""Options of `simulate`. The block models' defaults are the standard cases."""

import json
import reprlib
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from jointembed.settings import Seed, Settings


def _from_json(value: Any) -> Any:
    """A flag gives a list of lists as text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError(
            f"Write {reprlib.repr(value)} as a list of lists, like [[1, 2], [3, 4]]."
        ) from None


Rows = Annotated[list[list[float]], BeforeValidator(_from_json), Field(min_length=1)]
Probability = Annotated[float, Field(ge=0, le=1)]
Vertices = Annotated[int, Field(ge=2, le=10**7, description="Number of vertices.")]
Blocks = Annotated[int, Field(ge=1, le=1000, description="Number of blocks, of equal size.")]


class SimulationSettings(Settings):
    graphs: int = Field(100, ge=1, le=2**26, description="Number of graphs.")
    vertices: int = Field(100, ge=2, le=10**7, description="Number of vertices.")
    chunk_size: int | None = Field(None, ge=1, description="Graphs in each stored chunk.")
    seed: Seed = 0
    directed: bool = Field(False, description="Draw each direction of a pair on its own.")


class MregSettings(SimulationSettings):
    n_components: int = Field(3, ge=1, description="Number of planted components.")
    components: Rows | None = Field(
        None, description="The components, as [[...], ...]; by default, overlapping communities."
    )
    target_components: Rows | None = Field(
        None, description="With 'directed', those of the targets; by default, other communities."
    )
    loading_ranges: Rows | None = Field(
        None, description="A [low, high] for each component's uniform loadings."
    )
    class_loadings: Rows | None = Field(
        None, description="The loadings of each class; graphs take the classes in turn."
    )
    self_loops: bool = Field(False, description="Draw the diagonal too.")
    edges: Literal["binary", "poisson"] = Field(
        "binary", description="Whether the model gives an edge's probability, or a count's mean."
    )

    @model_validator(mode="before")
    @classmethod
    def _sizes_from_components(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Given components say how many there are, and on how many vertices."""
        rows = _from_json(values.get("components") or values.get("target_components"))
        try:
            return {"n_components": len(rows), "vertices": len(rows[0]), **values}
        except (TypeError, LookupError):  # there are none, or the field's own check refuses them
            return values

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        d, n = self.n_components, self.vertices
        if d > n:
            raise ValueError(f"{d} components are too many for {n} vertices. Use -d {n} or less.")
        if self.loading_ranges and self.class_loadings:
            raise ValueError("Give either 'loading_ranges' or 'class_loadings', not both.")
        if self.target_components and not self.directed:
            raise ValueError("Only directed graphs have 'target_components'. Add --directed.")
        _check_shape("components", self.components, d, n)
        _check_shape("loading_ranges", self.loading_ranges, d, 2)
        _check_shape("class_loadings", self.class_loadings, None, d)
        _check_shape("target_components", self.target_components, d, n)
        components = (self.components or []) + (self.target_components or [])
        if not all(any(component) for component in components):
            raise ValueError("A component cannot be all zeros.")
        return self


def _check_shape(name: str, rows: list[list[float]] | None, count: int | None, length: int) -> None:
    """Require lists of this `length`: so many as `count`, or any number if that is None."""
    if not rows:
        return
    wrong_count = count is not None and len(rows) != count
    if wrong_count or any(len(row) != length for row in rows):
        raise ValueError(f"'{name}' must hold {count or 'only'} lists of {length} numbers.")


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
