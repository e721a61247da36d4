"""Reading a job file. Everything in it is checked before any work."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jointembed.errors import InputError, JointEmbedError, require_extra, suggestion, warn
from jointembed.job.stages import GRAPHS, STAGES, Stage, anchored, build_stage
from jointembed.job.toml import read_toml
from jointembed.settings import ClusterSettings, PathText, Settings, SlurmSettings
from jointembed.store.location import absolute

_TABLES = ("cluster", *STAGES, "sweep")
_PLACES = ("workers", "scheduler", "scheduler_file")


class _TopLevel(Settings):
    output: PathText | None = None
    graphs: PathText | None = None


@dataclass(frozen=True)
class Job:
    folder: str
    stages: tuple[Stage, ...]
    graphs: str | None  # a collection that exists already
    cluster: ClusterSettings
    slurm: SlurmSettings | None

    @property
    def collection(self) -> str:
        return self.graphs or self.output(self.stages[0])

    def output(self, stage: Stage) -> str:
        return f"{self.folder}/{stage.output}"

    def parents(self, stage: Stage) -> list[Stage]:
        """The stages whose outputs this one reads."""
        named = {other.name: other for other in self.stages}
        if not self.graphs:
            named[GRAPHS] = self.stages[0]
        return [named[name] for name in stage.reads if name in named]

    def inputs(self, stage: Stage) -> list[str]:
        outputs = {other.name: self.output(other) for other in self.stages}
        outputs[GRAPHS] = self.collection
        return [outputs[name] for name in stage.reads]


def read_job(path: str | os.PathLike, output: Any, cluster: Mapping[str, Any]) -> Job:
    """The job in a file. An `output` and any `cluster` settings take the place of its own."""
    file = Path(absolute(path))
    top, tables = _read(file)
    with _within(file, "cluster"):
        place, slurm = _cluster(tables.pop("cluster", {}), str(file.parent))
    given = anchored(ClusterSettings.build(cluster), os.getcwd()).model_dump(exclude_none=True)
    own = place.model_dump(exclude_none=True)
    if given.keys() & _PLACES:
        local = ("memory_limit",) if not given.get("workers") else ()
        own, slurm = {k: v for k, v in own.items() if k not in (*_PLACES, *local)}, None
    return Job(
        folder=absolute(output) if output else _folder(file, top),
        stages=_stages(file, tables, top.graphs),
        graphs=top.graphs,
        cluster=ClusterSettings.build(own | given),
        slurm=slurm,
    )


def folder_of(path: str | os.PathLike) -> str:
    """A job's folder, given that folder or the job file."""
    location = absolute(path)
    if location.lower().endswith(".toml"):
        return _folder(Path(location), _read(Path(location))[0])
    return location


def _folder(file: Path, top: _TopLevel) -> str:
    return top.output or str(file.parent / "results" / file.stem)


def _read(file: Path) -> tuple[_TopLevel, dict[str, Any]]:
    if not file.is_file():
        raise InputError(f"There is no job file at {file}.")
    content = read_toml(file)
    keys = {key: content.pop(key) for key in _TopLevel.model_fields if key in content}
    for name, table in content.items():
        if name not in _TABLES:
            known = _TABLES if isinstance(table, dict) else _TopLevel.model_fields
            kind = f"table [{name}]" if isinstance(table, dict) else f"top-level key '{name}'"
            raise InputError(f"{file.name}: unknown {kind}. {suggestion(name, known)}")
        if not isinstance(table, dict):
            raise InputError(f"{file.name}: '{name}' must be one table, headed [{name}].")
    with _within(file, None):
        return anchored(_TopLevel.build(keys), str(file.parent)), content


def _cluster(table: dict[str, Any], base: str) -> tuple[ClusterSettings, SlurmSettings | None]:
    slurm = table.pop("slurm", None)
    place = anchored(ClusterSettings.build(table, also=["slurm"]), base)
    if slurm is None:
        return place, None
    if table or not isinstance(slurm, dict):
        raise InputError("For Slurm, give a [cluster.slurm] table and no other cluster setting.")
    return place, SlurmSettings.build(slurm)


def _stages(file: Path, tables: dict[str, Any], graphs: str | None) -> tuple[Stage, ...]:
    base, page = str(file.parent), tables.pop("report", {})
    stages = []
    if "sweep" in tables:
        from jointembed.job.sweep import sweep_stage

        with _within(file, "sweep"):
            stages.append(sweep_stage(tables, base, lambda case: _check_connected(case, graphs)))
    else:
        for name in filter(tables.__contains__, STAGES):
            with _within(file, name):
                stages.append(build_stage(name, tables[name], base, tables))
        with _within(file, None):
            _check_connected(stages, graphs)
    with _within(file, "report"):
        report = build_stage("report", page, base)
    stages = list(filter(_installed, stages))
    results = tuple(stage.name for stage in stages if not stage.makes_graphs)
    collection = (GRAPHS,) if graphs or len(results) < len(stages) else ()
    return (*stages, replace(report, reads=(*collection, *results)))


def _check_connected(stages: list[Stage], graphs: str | None) -> None:
    settings = {stage.name: stage.settings for stage in stages}
    if sum(stage.makes_graphs for stage in stages) + bool(graphs) != 1:
        raise InputError(
            "A job takes its graphs from exactly one of [import], [simulate] and a top-level "
            'graphs = "collection.zarr".'
        )
    if not stages:
        raise InputError("There is nothing to do. Add a stage, such as [embed].")
    for stage in stages:
        for name in set(stage.reads) - {GRAPHS, *settings}:
            raise InputError(f"[{stage.name}] needs the result of [{name}]. Add that table.")
        stage.settings.check_job(settings)


def _installed(stage: Stage) -> bool:
    try:
        for module in stage.modules:
            require_extra(module, "torch", f"[{stage.name}]")
    except JointEmbedError as error:
        if not stage.optional:
            raise
        warn(f"Skipping an optional stage. {error}")
        return False
    return True


@contextmanager
def _within(file: Path, table: str | None) -> Iterator[None]:
    """Say where in the file a mistake is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file.name}{f', [{table}]' if table else ''}: {error}") from None
