"""Options of `classify`."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator

from jointembed.analyses.inference.settings import ValidationSettings
from jointembed.design import names
from jointembed.verbs import GRAPHS


class ClassifySettings(ValidationSettings):
    classifier: Literal["ridge", "nearest", "logistic"] | None = Field(
        None, description="By default ridge, or nearest neighbour to match the subjects of a fit."
    )

    @field_validator("permutations", mode="before")
    @classmethod
    def _none_as_default(cls, count: Any) -> Any:
        return cls.model_fields["permutations"].default if count is None else count

    @property
    def by_ridge(self) -> bool:
        return self.classifier in ("ridge", None)

    def in_job(self, reads: tuple[str, ...]) -> Self:
        return self.for_input(collection=GRAPHS in reads)

    def for_input(self, collection: bool) -> Self:
        """With the default classifier. Ridge on a few features cannot tell many classes apart."""
        matches_subjects = not collection and names.is_of_subjects(self.target)
        default = "nearest" if matches_subjects else "ridge"
        return self.model_copy(update={"classifier": self.classifier or default})
