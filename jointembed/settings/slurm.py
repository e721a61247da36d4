"""A job file's [cluster.slurm] table."""

from typing import Self

from pydantic import Field, model_validator

from jointembed.settings.base import Memory, Settings


class SlurmSettings(Settings):
    jobs: int = Field(1, ge=1, description="Slurm jobs to ask for, each on one node.")
    cores: int = Field(ge=1, description="Cores in each job.")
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
