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
    WrapValidator,
    model_validator,
)

from jointembed.errors import InputError, suggestion

# A worker takes about 200 MB before it holds any data, and Dask pauses it at 80% of its limit.
LEAST_WORKER_MEMORY = 250 * 10**6
DATA_FRAME = "(a DataFrame)"  # what the settings record of a table that is no file
# One condition of `where`, as in "Age < 30". Its groups are the name, the operator and the value.
CONDITION = re.compile(r"^\s*([^=<>]+?)\s*(!=|<=|>=|=|<|>)=?\s*(\S.*?)\s*$", re.DOTALL)

# The functions below run before pydantic checks a value's type. Each converts the short forms
# that it knows, and passes anything else on for pydantic to accept or refuse.


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _split_at_commas(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(","))
    return (value,) if isinstance(value, int | float) else value


def _one_or_many(value: Any) -> Any:
    return (value,) if isinstance(value, str | os.PathLike) else value


def _checked_conditions(value: Any) -> Any:
    if isinstance(value, Mapping):
        value = _conditions_from_mapping(value)
    if isinstance(value, str | list | tuple):
        for condition in _one_or_many(value):
            if isinstance(condition, str) and not CONDITION.match(condition):
                raise ValueError(
                    f"'where' cannot be {condition!r}. Write it like Sex=F or 'Age<30'."
                )
    return value


def _conditions_from_mapping(allowed: Mapping[str, Any]) -> list[str]:
    """From {"Sex": "F", "Site": [1, 2]} to ["Sex=F", "Site=1", "Site=2"]."""
    conditions = []
    for name, values in allowed.items():
        if not isinstance(values, list | tuple | set):
            values = [values]
        conditions += [f"{name}={value}" for value in values]
    return conditions


def _count_or_auto(value: Any, validate: Any) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(f"-k cannot be {value!r}: give a whole number from 1, or auto.") from None


def names_result(value: Any) -> bool:
    """Whether a setting that may name a column is the path of a result."""
    return isinstance(value, str) and value.rstrip("/").lower().endswith((".zarr", ".nc"))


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
IS_PATH = BeforeValidator(_path_as_text)
PathText = Annotated[str, IS_PATH]
# Lets a tuple be written as "a,b" or as one value.
COMMA_SEPARATED = BeforeValidator(_split_at_commas)
# Lets a tuple be written as one value, which may hold commas. Its flag may be repeated.
REPEATABLE = BeforeValidator(_one_or_many)
CountOrAuto = Annotated[
    Annotated[int, Field(ge=1)] | Literal["auto"], WrapValidator(_count_or_auto)
]
Device = Annotated[Literal["cpu", "cuda"], Field(description="Where the arithmetic runs.")]
Memory = Annotated[str, BeforeValidator(_worker_memory)]
Seed = Annotated[int, Field(ge=0, description="Fixes everything random.")]
Where = Annotated[
    tuple[str, ...],
    REPEATABLE,
    BeforeValidator(_checked_conditions),
    Field(description="Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated."),
]


class Settings(BaseModel):
    """The validated, unchangeable options of one verb. A field's description is its help."""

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

    def path_fields(self) -> list[str]:
        """The names of the settings that hold a path, or several."""
        names = []
        for name, field in type(self).model_fields.items():
            if IS_PATH in field.metadata or _holds_path(field.annotation):
                names.append(name)
        if names_result(getattr(self, "by", None)):
            names.append("by")
        return names

    # A job asks the following of each of its stages, before any work. A verb overrides those
    # that concern it.

    def required_modules(self) -> tuple[str, ...]:
        """The modules of the `torch` extra that the verb imports with these settings."""
        if getattr(self, "device", "cpu") == "cuda":
            return ("torch",)
        return ()

    def input_files(self) -> dict[str, list[str]]:
        """The user's files that the verb will read, by setting."""
        paths = {name: getattr(self, name) for name in self.path_fields()}
        return {name: list(_one_or_many(value)) for name, value in paths.items() if value}

    def covariates_used(self) -> list[str]:
        """The covariates that the collection must have."""
        names = []
        for condition in getattr(self, "where", ()):
            name, _operator, _value = CONDITION.findall(condition)[0]
            if name != "graph":  # the graphs' ids, which every collection has
                names.append(name)
        return names

    def in_job(self, reads: tuple[str, ...]) -> Self:
        """The settings, with the defaults that depend on what the stage reads filled in."""
        return self

    def check_job(self, stages: Mapping[str, Any]) -> None:
        """Refuse a stage that cannot run. `stages` has the settings of those that lead to it."""

    def check_sweep(self) -> None:
        """Refuse settings whose result is not one case of a sweep."""


def _holds_path(annotation: Any) -> bool:
    """Whether a type is `PathText`, or has it inside, as `tuple[PathText, ...] | None` does."""
    return annotation is IS_PATH or any(_holds_path(part) for part in get_args(annotation))


def _explain(problem: Mapping[str, Any]) -> str:
    """One of pydantic's errors, as a sentence for users."""
    if problem["type"] == "value_error":  # raised by one of our validators
        return str(problem["ctx"]["error"])
    name = problem["loc"][0]
    if problem["type"] == "missing":
        return f"The setting '{name}' is required."
    rule = problem["msg"].replace("Input should", "it should")
    is_array_or_table = getattr(problem["input"], "ndim", 0) > 0
    if is_array_or_table:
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
    """Where a verb writes its result."""

    output: PathText | None = Field(None, description="Where to write.")
    overwrite: bool = Field(False, description="Replace an output that jointembed wrote.")


class DetailsSettings(Settings):
    """The option of every command that describes a result."""

    details: bool = Field(False, description="Print all the evidence and every table.")


class InfoSettings(DetailsSettings):
    """Options of `info`."""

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
