"""The base of all settings, and those that say where work runs and where results go."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from jointembed.errors import InputError, suggestion


def _path_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _items(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(","))
    return (value,) if isinstance(value, int | float) else value


# A local path or a URL. In a job file, a field of this type is relative to that file.
IS_PATH = BeforeValidator(_path_text)
PathText = Annotated[str, IS_PATH]
# Lets a tuple be written as "a,b" or as one value.
COMMA_SEPARATED = BeforeValidator(_items)
Seed = Annotated[int, Field(ge=0, description="Fixes everything random.")]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def build(cls, values: Mapping[str, Any]) -> Self:
        """Validate, with messages for users. `id-column` and `id_column` are the same key."""
        named = {key.replace("-", "_"): value for key, value in values.items()}
        for key in named:
            if key not in cls.model_fields:
                raise InputError(f"Unknown setting '{key}'. {suggestion(key, cls.model_fields)}")
        try:
            return cls(**named)
        except ValidationError as error:
            raise InputError(_explain(error.errors()[0])) from None


def _explain(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    name = problem["loc"][0]
    if problem["type"] == "missing":
        return f"The setting '{name}' is required."
    rule = problem["msg"].replace("Input should", "it should")
    return f"'{name}' cannot be {problem['input']!r}: {rule}."


class ClusterSettings(Settings):
    """Where work runs. By default, small work stays in this process."""

    workers: int | None = Field(
        None, ge=0, description="Start this many local worker processes; 0 works in this process."
    )
    memory_limit: str | None = Field(None, description="Memory for each local worker, as in 4GB.")
    scheduler: str | None = Field(None, description="Address of a running Dask scheduler.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.scheduler and self.workers is not None:
            raise ValueError("Give either 'scheduler' or 'workers', not both.")
        return self


class OutputSettings(Settings):
    output: PathText | None = Field(None, description="Where to write.")
    overwrite: bool = Field(False, description="Replace an output that jointembed wrote.")
