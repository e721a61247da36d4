"""Options of `norms`, the smallest whole analysis. `docs/architecture.md` has its row."""

from pydantic import Field

from jointembed.settings import Settings


class NormsSettings(Settings):
    order: int = Field(2, ge=1, description="Which norm to take.")
