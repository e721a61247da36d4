"""What a job is to do, once its file has been read: its stages, its folder and its cluster."""

from dataclasses import dataclass

from jointembed.job.stages import Stage
from jointembed.settings import ClusterSettings, SlurmSettings
from jointembed.verbs import GRAPHS


@dataclass(frozen=True)
class Job:
    """All its paths are absolute, and are worked out afresh at each submission.

    No stage finds its input through a path that an earlier run stored. That is why a job's folder
    can be moved or copied.
    """

    folder: str
    stages: tuple[Stage, ...]  # in the order in which they run
    graphs: str | None  # a collection that exists already; without one, the first stage makes it
    cluster: ClusterSettings
    slurm: SlurmSettings | None

    @property
    def collection(self) -> str:
        """Where the graphs are that the stages read."""
        return self.graphs or self.output(self.stages[0])

    def output(self, stage: Stage) -> str:
        """Where a stage writes."""
        return f"{self.folder}/{stage.output}"

    def inputs(self, stage: Stage) -> list[str]:
        """Where a stage reads: a location for each name in `stage.reads`."""
        locations = {other.name: self.output(other) for other in self.stages}
        locations[GRAPHS] = self.collection
        return [locations[name] for name in stage.reads]

    def parents(self, stage: Stage) -> list[Stage]:
        """The stages whose outputs this one reads."""
        by_name = {other.name: other for other in self.stages}
        if not self.graphs:
            by_name[GRAPHS] = self.stages[0]
        return [by_name[name] for name in stage.reads if name in by_name]
