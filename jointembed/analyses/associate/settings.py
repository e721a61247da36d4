"""Options of `associate`."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from jointembed.analyses.inference.settings import By, Top, TraitSettings
from jointembed.design.settings import Permutations, References
from jointembed.features.weights import AUTO, WeightsOrAuto
from jointembed.settings import COMMA_SEPARATED, REPEATABLE, Settings

TestName = Literal["global", "whitened", "component", "vertex", "edge", "cluster", "total"]


class AssociateSettings(TraitSettings):
    target: Annotated[tuple[str, ...], REPEATABLE] = Field(
        min_length=1,
        description="The covariate to test: numbers, classes, or an interaction such as dx:sex. "
        "A pattern such as 'score_*', or all, screens many. May be repeated.",
    )
    tests: Annotated[tuple[TestName, ...], COMMA_SEPARATED] = Field(
        (),
        description="The tests to combine; by default all. With only global or whitened, nothing "
        "is located, which is far quicker for many targets.",
    )
    reference: References = Field(
        (),
        description="The class that effects are measured from, as in dx=TC; by default one that is "
        "named like a control. May be repeated.",
    )
    weights: WeightsOrAuto = Field(
        AUTO, description="Transform of the edge weights; auto chooses by the kind of weights."
    )
    permutations: Permutations = Field(999, ge=1, description="Sign flips, which all tests share.")
    top: Top = 10
    by: By = None

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.target))

    @property
    def takes_patterns(self) -> bool:
        return True

    @property
    def chosen_tests(self) -> list[str]:
        return [name for name in get_args(TestName) if name in self.tests or not self.tests]

    @property
    def references(self) -> tuple[str, ...]:
        return self.reference


class TableSettings(Settings):
    of: Literal["vertices", "groups", "edges"] = Field(
        "vertices", description="What each row is about."
    )
