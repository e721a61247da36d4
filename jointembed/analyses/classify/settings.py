"""Options of `classify`."""

from typing import Literal

from pydantic import Field

from jointembed.analyses.inference.settings import Permutations, PredictSettings


class ClassifySettings(PredictSettings):
    classifier: Literal["nearest", "logistic"] = Field(
        "nearest", description="1-nearest neighbour, or logistic regression."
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
