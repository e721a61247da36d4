"""The base of each verb's settings, and those that say where work runs and where results go.

A setting is declared once, as a field. Flags, job files and Python calls all build these classes.
"""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, get_args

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
DATA_FRAME = "(a DataFrame)"  # what the settings record of a table that is no file
CONDITION = re.compile(r"^\s*([^=<>]+?)\s*(!=|<=|>=|=|<|>)=?\s*(\S.*?)\s*$", re.DOTALL)


def _path_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _items(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(","))
    return (value,) if isinstance(value, int | float) else value


def _one_or_many(value: Any) -> Any:
    return (value,) if isinstance(value, str | os.PathLike) else value


def _conditions(value: Any) -> Any:
    """A mapping gives each name a value, or several to choose from."""
    if isinstance(value, Mapping):
        choices = {k: v if isinstance(v, list | tuple | set) else [v] for k, v in value.items()}
        value = [f"{name}={each}" for name in choices for each in choices[name]]
    for condition in _one_or_many(value) if isinstance(value, str | list | tuple) else ():
        if isinstance(condition, str) and not CONDITION.match(condition):
            raise ValueError(f"'where' cannot be {condition!r}. Write it like Sex=F or 'Age<30'.")
    return value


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
# Lets a tuple be written as one value, which may hold commas. Its flag may be repeated.
REPEATABLE = BeforeValidator(_one_or_many)
Device = Annotated[Literal["cpu", "cuda"], Field(description="Where the arithmetic runs.")]
Memory = Annotated[str, BeforeValidator(_worker_memory)]
Seed = Annotated[int, Field(ge=0, description="Fixes everything random.")]
Where = Annotated[
    tuple[str, ...],
    REPEATABLE,
    BeforeValidator(_conditions),
    Field(description="Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated."),
]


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

    # A job asks these of each of its stages, before any work.

    def input_files(self) -> dict[str, list[str]]:
        """The user's files that the verb will read, by setting."""
        paths = {name: getattr(self, name) for name in self.path_fields()}
        return {name: list(_one_or_many(value)) for name, value in paths.items() if value}

    def covariates_used(self) -> list[str]:
        """The covariates that the collection must have."""
        names = [CONDITION.findall(each)[0][0] for each in getattr(self, "where", ())]
        return [name for name in names if name != "graph"]

    def in_job(self, reads: tuple[str, ...]) -> Self:
        """The settings, with the defaults that depend on what the stage reads filled in."""
        return self

    def check_job(self, stages: Mapping[str, Any]) -> None:
        """Refuse a job with these settings, by stage, if this stage cannot run in it."""

    def check_sweep(self) -> None:
        """Refuse settings whose result is not one case of a sweep."""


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
            f"'{name}' cannot be a {type(problem['input']).__name__}: {rule}. Give a covariate by "
            "its name, and their table as `covariates`."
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


class InfoSettings(Settings):
    where: Where = ()
    verify: bool = Field(False, description="Check every stored byte against its checksum.")


class SlurmSettings(Settings):
    """A job file's [cluster.slurm] table."""

    jobs: int = Field(1, ge=1, le=10**5, description="Slurm jobs to ask for, each on one node.")
    cores: int = Field(ge=1, le=10**5, description="Cores in each job.")
    memory: Memory = Field(description="Memory in each job, as in 32GB.")
    processes: int | None = Field(None, ge=1, description="Workers in each job; one a core.")
    walltime: str = Field("01:00:00", description="Each job's time limit.")
    queue: str | None = Field(None, description="The partition.")
    account: str | None = Field(None, description="The account to charge.")
    interface: str | None = Field(None, description="The network that all nodes share, as in ib0.")
    host: str | None = Field(None, description="This machine's address, as the nodes reach it.")
    directives: tuple[str, ...] = Field((), description="Further #SBATCH options.")
    prologue: tuple[str, ...] = Field((), description="Shell lines to run before the workers.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.interface) == bool(self.host):
            raise ValueError(
                "Say how the nodes reach this machine: give either 'interface' (a network, as in "
                "\"ib0\") or 'host' (this machine's name or address)."
            )
        if self.cores % (self.processes or 1):
            raise ValueError("'cores' must be a multiple of 'processes'.")
        return self
