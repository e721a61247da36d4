"""The options of `embed`, which say what an `EmbeddingMap` learns."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from jointembed.features.weights import WEIGHTS_HELP, WeightsName
from jointembed.settings import Device, Seed, Settings, Where


class EmbeddingMethod(NamedTuple):
    """What the options and the report know of a `--method`. `solvers` knows how to fit it."""

    description: str  # as it follows "embedded by" in a report's methods
    is_baseline: bool = True
    centring: Literal["optional", "always", "never"] = "optional"
    # A baseline measures the graphs, learns from them, and embeds them. Centring takes one more.
    fewest_passes: int = 3


EMBEDDING_METHODS = {
    "joint": EmbeddingMethod("Joint Embedding (arXiv:1703.03862)", is_baseline=False),
    "greedy": EmbeddingMethod(
        "Joint Embedding (arXiv:1703.03862), fitted one component at a time,", is_baseline=False
    ),
    "mase": EmbeddingMethod("multiple adjacency spectral embedding (MASE)"),
    "omnibus": EmbeddingMethod("omnibus embedding", fewest_passes=4),
    "eigenmap": EmbeddingMethod("Laplacian eigenmaps", centring="never"),
    "pca": EmbeddingMethod("principal component analysis of the pairs", centring="always"),
}
JOINT_METHODS = tuple(name for name, method in EMBEDDING_METHODS.items() if not method.is_baseline)

# The type of the option. A type checker cannot read the table, so it is told less.
if TYPE_CHECKING:
    EmbeddingMethodName = str
else:
    EmbeddingMethodName = Literal[*EMBEDDING_METHODS]


class EmbedSettings(Settings):
    n_components: Annotated[int, Field(ge=1)] | Literal["auto"] = Field(
        10, description="Number of components, or 'auto' for the elbow of the loss curve."
    )
    method: EmbeddingMethodName = Field(
        "joint", description="joint and greedy fit a Joint Embedding; the others are baselines."
    )
    loss: Literal["squared", "bernoulli", "poisson"] = Field(
        "squared", description="bernoulli is for binary graphs; poisson for counts, or hubs."
    )
    vertex_effects: bool = Field(
        False, description="With bernoulli: give each vertex of each graph an intercept."
    )
    weights: WeightsName = Field("raw", description=WEIGHTS_HELP)
    center: bool = Field(False, description="Subtract the mean graph.")
    diagonal: Literal["ignore", "fit"] = Field(
        "ignore", description="Leave self-loops out of the loss, or fit them as the paper does."
    )
    debias: bool = Field(False, description="Remove the bias that edge noise causes.")
    restarts: int = Field(
        0, ge=0, le=10**6, description="Further, random starts; the best fit is kept."
    )
    max_components: int = Field(20, ge=2, description="The most components that 'auto' tries.")
    tolerance: float = Field(
        1e-5, gt=0, lt=1, description="Stop when the loss would fall by less than this share."
    )
    max_passes: int | None = Field(
        None, ge=2, description="Stop after about this many passes over the data."
    )
    where: Where = ()
    device: Device = "cpu"
    seed: Seed = 0

    @property
    def centred(self) -> bool:
        return self.center or EMBEDDING_METHODS[self.method].centring == "always"

    @field_validator("n_components", mode="wrap")
    @classmethod
    def _number_or_auto(cls, value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(
                f"'n_components' (-d) cannot be {value!r}: give a whole number from 1, or 'auto'."
            ) from None

    @model_validator(mode="after")
    def _fits_the_loss(self) -> Self:
        if self.vertex_effects and self.loss != "bernoulli":
            raise ValueError(
                "'vertex_effects' needs 'loss = bernoulli'. Add that, or leave it out."
            )
        asked = {
            f"method = {self.method}": self.method != "joint",
            "n_components = auto": self.n_components == "auto",
            "diagonal = fit": self.diagonal == "fit",
            "debias": self.debias,
            "center": self.center,
        }
        option = _first_asked(asked)
        if option and self.loss != "squared":
            raise ValueError(f"'{option}' is for the squared loss, not {self.loss}. Leave it out.")
        return self

    @model_validator(mode="after")
    def _fits_the_method(self) -> Self:
        method = EMBEDDING_METHODS[self.method]
        if not method.is_baseline:
            return self
        asked = {
            "debias": self.debias,
            "restarts": self.restarts > 0,
            "n_components = auto": self.n_components == "auto",
            "device = cuda": self.device == "cuda",
            "center": self.center and method.centring == "never",
        }
        option = _first_asked(asked)
        if option:
            raise ValueError(f"'{option}' does not apply to {self.method}. Leave it out.")
        fewest = method.fewest_passes + 1 if self.centred else method.fewest_passes
        if self.max_passes is not None and self.max_passes < fewest:
            raise ValueError(
                f"'max_passes' cannot be {self.max_passes}: {self.method} takes at least {fewest} "
                "passes. Raise it, or leave it out."
            )
        return self


def _first_asked(asked: dict[str, bool]) -> str | None:
    """The first of some options that the user has asked for, if any."""
    return next((option for option, is_asked in asked.items() if is_asked), None)
