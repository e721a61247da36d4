"""Options of `classify`."""

from typing import Literal, Self

from pydantic import Field

from jointembed.analyses.inference.settings import Permutations, ValidationSettings
from jointembed.verbs import GRAPHS


class ClassifySettings(ValidationSettings):
    classifier: Literal["ridge", "nearest", "logistic"] | None = Field(
        None, description="By default, ridge for a collection and nearest neighbour for a fit."
    )
    permutations: Permutations | None = Field(
        None, description="Shuffles for the permutation test: by default 999, or 199 for logistic."
    )

    @property
    def n_permutations(self) -> int:
        """Logistic regression gets fewer, since each of them trains it again in every fold."""
        if self.permutations is not None:
            return self.permutations
        return 199 if self.classifier == "logistic" else 999

    def in_job(self, reads: tuple[str, ...]) -> Self:
        return self.for_input(collection=GRAPHS in reads)

    def for_input(self, collection: bool) -> Self:
        """With the default classifier filled in, for a collection or for a fit."""
        default = "ridge" if collection else "nearest"
        return self.model_copy(update={"classifier": self.classifier or default})
