"""Options of `linkpred` and `edges`."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from jointembed.errors import InputError
from jointembed.settings import COMMA_SEPARATED, Device, PathText, Seed, Settings, Where

Method = Literal[
    "svd",
    "nmf",
    "sgd",
    "mean",
    "joint",
    "degree",
    "adamic-adar",
    "katz",
    "bernoulli",
    "stack",
    "truth",
    "last",
    "decay",
]
DEFAULT_METHODS = ("svd", "nmf", "sgd", "mean", "joint", "truth")
Rank = Annotated[int, Field(ge=1)]
RANKLESS_METHODS = ("mean", "degree", "adamic-adar", "katz", "truth")
FORECAST_METHODS = ("last", "mean", "decay", "stack")
_EPOCHS_BETWEEN_CHECKS = 5


class LinkSettings(Settings):
    methods: Annotated[tuple[Method | Literal["all"], ...], COMMA_SEPARATED] = Field(
        (),
        description="Methods to compare; by default, those of svd to joint and truth that apply.",
    )
    ranks: Annotated[tuple[Rank, ...], COMMA_SEPARATED] = Field(
        (2, 4), min_length=1, description="Embedding dimensions to try."
    )
    weights: Literal["raw", "binary"] = Field(
        "raw", description="raw needs weights of 0 and 1; binary makes any nonzero weight an edge."
    )
    holdout: float = Field(0.05, ge=0.001, le=0.9, description="Share of the pairs to hold out.")
    test: PathText | None = Field(
        None,
        description="Test on the pairs in this table of graph, source, target and perhaps label.",
    )
    exclude: PathText | None = Field(
        None, description="With test: pairs to use for neither training nor testing."
    )
    forecast: int | None = Field(
        None, ge=1, description="Predict each of so many last snapshots from earlier ones only."
    )
    repeats: int = Field(1, ge=1, le=1000, description="Splits of each graph to average over.")
    threshold: float = Field(
        0.2, gt=0, lt=1, description="Score from which a pair counts as a predicted edge."
    )
    loss: Literal["cross-entropy", "hinge"] = Field("cross-entropy", description="Loss of sgd.")
    vertex_biases: bool = Field(False, description="sgd: give each vertex a bias, as hubs need.")
    l1: float = Field(0.0, ge=0, description="sgd: L1 penalty, added to the summed loss.")
    l2: float = Field(1.0, ge=0, description="sgd: L2 penalty, added to the summed loss.")
    positive_weight: float = Field(1.0, gt=0, description="sgd: weight of edges in the loss.")
    learning_rate: float = Field(0.1, gt=0, description="sgd: Adam's step size.")
    epochs: int = Field(200, ge=1, le=100_000, description="sgd: the most epochs.")
    tolerance: float = Field(
        1e-4,
        ge=0,
        lt=1,
        description="sgd: stop once the training loss falls by less than this share; 0 never does.",
    )
    device: Device = "cpu"
    top: int = Field(
        10, ge=0, le=100_000, description="Top-scoring absent edges to keep for each graph."
    )
    examples: int = Field(1, ge=0, le=10, description="Graphs to keep the report's pictures for.")
    embeddings: bool = Field(False, description="Keep every graph's vertex embeddings.")
    curves: bool = Field(False, description="Keep every graph's sgd training curve.")
    where: Where = ()
    seed: Seed = 0

    @field_validator("methods", "ranks")
    @classmethod
    def _each_once(cls, values: tuple) -> tuple:
        return tuple(dict.fromkeys(values))

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if self.exclude and not self.test:
            raise ValueError("'exclude' goes with 'test'. Add that, or leave it out.")
        given = [name for name in ("forecast", "test") if getattr(self, name)]
        drawn = [
            k
            for k in ("holdout", "repeats")
            if getattr(self, k) != type(self).model_fields[k].default
        ]
        if given and len(both := given + drawn) > 1:
            raise ValueError(f"'{both[0]}' says what is tested, so leave out '{both[1]}'.")
        return self

    def has_rank(self, method: str) -> bool:
        return not self.forecast and method not in RANKLESS_METHODS

    @property
    def checked_epochs(self) -> list[int]:
        """When sgd looks at its training loss, which costs more than a step."""
        return [*range(0, self.epochs, _EPOCHS_BETWEEN_CHECKS), self.epochs]

    def check_sweep(self) -> None:
        if (len(self.methods), len(self.ranks)) != (1, 1) or "all" in self.methods:
            raise InputError(
                "A case scores one method at one rank. Sweep them, as in "
                'linkpred.methods = ["svd", "nmf"] and linkpred.ranks = [2, 4].'
            )


class EdgeSettings(Settings):
    method: Method | None = Field(
        None, description="By default, the one with the best average precision."
    )
    rank: Rank | None = Field(
        None, description="By default, the one with the best average precision."
    )
    where: Where = ()
