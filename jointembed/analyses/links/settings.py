"""Options of `linkpred` and `edges`."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from jointembed.analyses.links.methods.table import METHODS, Method
from jointembed.analyses.series.settings import Ignore, Period, Time
from jointembed.english import in_words
from jointembed.errors import InputError, JointEmbedError, require_extra
from jointembed.settings import COMMA_SEPARATED, Device, PathText, Seed, Settings, Where

# A type checker cannot read the table, so it is told less.
if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[*METHODS]
Rank = Annotated[int, Field(ge=1)]

# Along a result's dimension `rank`, this stands for the rank that was chosen for each method.
CHOSEN_RANK = 0

# A check of sgd's loss costs more than a step. Rarer checks save time, and stop it later.
_EPOCHS_BETWEEN_CHECKS = 5


def _methods_help() -> str:
    methods = METHODS.values()
    defaults = [method.name for method in methods if method.default]
    forecasters = [method.name for method in methods if method.forecaster]
    descriptions = [f"{method.name}: {method.description}" for method in methods]
    return (
        f"Methods to compare. By default, those of {in_words(defaults, len(methods))} that apply, "
        f"or in a forecast {in_words(forecasters, len(methods))}. {'; '.join(descriptions)}."
    )


class LinkSettings(Settings):
    methods: Annotated[tuple[MethodName | Literal["all"], ...], COMMA_SEPARATED] = Field(
        (), description=_methods_help()
    )
    ranks: Annotated[tuple[Rank | Literal["auto"], ...], COMMA_SEPARATED] = Field(
        ("auto",),
        min_length=1,
        description="Ranks to try. auto chooses each method's own, on the training pairs.",
    )
    weights: Literal["auto", "raw", "binary"] = Field(
        "auto",
        description="binary makes any nonzero weight an edge. raw keeps the weights, which only a "
        "forecast can predict. auto is raw in a forecast, and otherwise binary.",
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
    period: Period = "auto"
    time: Time = None
    ignore: Ignore = ()
    keep_partial_bin: bool = Field(
        False, description="In a forecast, keep a last bin that the log fills only in part."
    )
    repeats: int = Field(1, ge=1, le=1000, description="Splits of each graph to average over.")
    threshold: float = Field(
        0.2, gt=0, lt=1, description="Score from which a pair counts as a predicted edge."
    )
    loss: Literal["cross-entropy", "hinge"] = Field("cross-entropy", description="Loss of sgd.")
    vertex_biases: bool = Field(True, description="sgd: give each vertex a bias, as hubs need.")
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

    @field_validator("ranks")
    @classmethod
    def _chosen_or_given(cls, ranks: tuple) -> tuple:
        if "auto" in ranks and len(ranks) > 1:
            raise ValueError("give either auto or numbers")
        return ranks

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if self.exclude and not self.test:
            raise ValueError("'exclude' goes with 'test'. Add that, or leave it out.")
        for name in ("period", "time", "keep_partial_bin"):
            if not self.forecast and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"'{name}' goes with 'forecast'. Add that, or leave it out.")
        saying_what_is_tested = [name for name in ("forecast", "test") if getattr(self, name)]
        if not saying_what_is_tested:
            return self
        first, *conflicting = saying_what_is_tested
        for name in ("holdout", "repeats"):
            if getattr(self, name) != type(self).model_fields[name].default:
                conflicting.append(name)
        if conflicting:
            raise ValueError(f"'{first}' says what is tested, so leave out '{conflicting[0]}'.")
        return self

    @property
    def names_its_methods(self) -> bool:
        """Whether the methods were asked for by name, and not by default or as `all`."""
        return bool(self.methods) and "all" not in self.methods

    @property
    def wanted_methods(self) -> list[Method]:
        """The methods that are asked for. Unless they are named, some may not apply."""
        if self.names_its_methods:
            return [METHODS[name] for name in self.methods]
        if self.forecast:
            return [method for method in METHODS.values() if method.forecaster]
        if self.methods:
            return [method for method in METHODS.values() if method.predict]
        return [
            method
            for method in METHODS.values()
            if method.default or not self.model_fields_set.isdisjoint(method.options)
        ]

    @property
    def rank_labels(self) -> list[int]:
        """The result's coordinate `rank`."""
        return [CHOSEN_RANK if rank == "auto" else rank for rank in self.ranks]

    @property
    def checked_epochs(self) -> list[int]:
        """When sgd looks at its training loss."""
        return [*range(0, self.epochs, _EPOCHS_BETWEEN_CHECKS), self.epochs]

    def check_installed(self) -> None:
        """Refuse a method or a device that is asked for by name, and cannot run here."""
        purpose = self._named_use_of_torch()
        if purpose:
            require_extra("torch", "torch", purpose)

    def required_modules(self) -> tuple[str, ...]:
        if self._named_use_of_torch():
            return ("torch",)
        # A method that was not named runs if this process has torch. Then the workers need it too.
        if any(method.needs_torch and not why_missing(method) for method in self.wanted_methods):
            return ("torch",)
        return ()

    def _named_use_of_torch(self) -> str | None:
        if self.forecast:
            return None
        if self.device != "cpu":
            return f"--device {self.device}"
        for name in self.methods:
            if name in METHODS and METHODS[name].needs_torch:
                return f"The method '{name}'"
        return None

    def check_sweep(self) -> None:
        if not self.names_its_methods or len(self.methods) > 1 or len(self.ranks) > 1:
            raise InputError(
                "A case scores one method at one rank. Sweep them, as in "
                'linkpred.methods = ["svd", "nmf"] and linkpred.ranks = [2, 4].'
            )


def why_missing(method: Method) -> str | None:
    """If a method needs what is not installed, sentences that say so and how to install it."""
    if not method.needs_torch:
        return None
    try:
        require_extra("torch", "torch", f"The method '{method.name}' was left out. It")
    except JointEmbedError as error:
        return str(error)
    return None


class EdgeSettings(Settings):
    method: MethodName | None = Field(
        None, description="By default, the one with the best average precision."
    )
    rank: Rank | None = Field(
        None, description="By default, the one with the best average precision."
    )
    where: Where = ()
