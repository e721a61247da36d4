"""The base of all settings, and those that say where work runs and where results go."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from jointembed.errors import InputError, suggestion

# A worker takes about 200 MB before it holds any data, and Dask pauses it at 80% of its limit.
LEAST_WORKER_MEMORY = 250 * 10**6


def _path_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _items(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(","))
    return (value,) if isinstance(value, int | float) else value


def n_bytes(size: str) -> int:
    """The bytes in a size like 4GB, 4 GiB or 4G."""
    return int(TypeAdapter(ByteSize).validate_python(size))


def _worker_memory(value: Any) -> str:
    try:
        enough = n_bytes(value) >= LEAST_WORKER_MEMORY
    except ValidationError:
        raise ValueError(f"{value!r} is not an amount of memory. Write it like 4GB.") from None
    if not enough:
        raise ValueError(
            f"A memory limit of {value} is too small for a worker. "
            f"Give at least {LEAST_WORKER_MEMORY // 10**6}MB, with its unit."
        )
    return str(value)


# A local path or a URL. In a job file, a field of this type is relative to that file.
IS_PATH = BeforeValidator(_path_text)
PathText = Annotated[str, IS_PATH]
# Lets a tuple be written as "a,b" or as one value.
COMMA_SEPARATED = BeforeValidator(_items)
Memory = Annotated[str, BeforeValidator(_worker_memory)]
Seed = Annotated[int, Field(ge=0, description="Fixes everything random.")]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def build(cls, values: Mapping[str, Any], also: Iterable[str] = ()) -> Self:
        """Validate, with messages for users. `id-column` and `id_column` are the same key.

        A misspelt key is matched against the fields, and `also` the keys that the caller took.
        """
        named = {key.replace("-", "_"): value for key, value in values.items()}
        for key in named:
            if key not in cls.model_fields:
                known = [*cls.model_fields, *also]
                raise InputError(f"Unknown setting '{key}'. {suggestion(key, known)}")
        try:
            return cls(**named)
        except ValidationError as error:
            raise InputError(_explain(error.errors()[0])) from None

    @classmethod
    def path_fields(cls) -> list[str]:
        fields = cls.model_fields.items()
        return [name for name, f in fields if any(map(_holds_path, [f.annotation, *f.metadata]))]


def _holds_path(annotation: Any) -> bool:
    return annotation is IS_PATH or any(map(_holds_path, get_args(annotation)))


def _explain(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    name = problem["loc"][0]
    if problem["type"] == "missing":
        return f"The setting '{name}' is required."
    rule = problem["msg"].replace("Input should", "it should")
    if getattr(problem["input"], "ndim", 0):
        return (
            f"'{name}' cannot be a {type(problem['input']).__name__}: {rule}. Give a table as the "
            "path of a CSV file, and a covariate by its name."
        )
    return f"'{name}' cannot be {problem['input']!r}: {rule}."


class ClusterSettings(Settings):
    """Where work runs. By default, small work stays in this process."""

    workers: int | None = Field(
        None, ge=0, description="Start this many local worker processes; 0 works in this process."
    )
    memory_limit: Memory | None = Field(
        None, description="Memory for each local worker, as in 4GB."
    )
    scheduler: str | None = Field(None, description="Address of a running Dask scheduler.")
    scheduler_file: PathText | None = Field(
        None, description="The file that `dask scheduler --scheduler-file` wrote."
    )
    tls_ca_file: PathText | None = Field(None, description="For tls://, the CA's certificate.")
    tls_cert: PathText | None = Field(None, description="For tls://, this client's certificate.")
    tls_key: PathText | None = Field(None, description="For tls://, this client's private key.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        places = ("scheduler", "scheduler_file", "workers")
        named = [name for name in places if getattr(self, name) is not None]
        if len(named) > 1:
            raise ValueError(f"Give either '{named[0]}' or '{named[1]}', not both.")
        if self.memory_limit and named and not self.workers:
            raise ValueError(
                "'memory_limit' applies only to local worker processes. "
                "Leave it out, or ask for those with 'workers'."
            )
        return self


class OutputSettings(Settings):
    output: PathText | None = Field(None, description="Where to write.")
    overwrite: bool = Field(False, description="Replace an output that jointembed wrote.")
