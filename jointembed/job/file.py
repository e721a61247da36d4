"""Reading a job file into a `Job`. Everything in it is checked before any work."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import StrictBool

from jointembed.errors import InputError, JointEmbedError, require_extra, suggestion, warn
from jointembed.job.names import Tables, tables_of
from jointembed.job.plan import Job
from jointembed.job.stages import (
    STAGES,
    Stage,
    build_stage,
    check_connected,
    in_running_order,
    may_repeat,
    with_absolute_paths,
)
from jointembed.job.sweep import sweep_stage
from jointembed.job.toml import headings_in, read_toml
from jointembed.settings import ClusterSettings, PathText, Settings, SlurmSettings
from jointembed.store.location import absolute
from jointembed.verbs import GRAPHS

_TABLES = ("cluster", *STAGES, "sweep")
# The cluster settings that each say where the work runs, and so exclude each other.
_PLACES = ("workers", "scheduler", "scheduler_file")


class _TopLevel(Settings):
    """The keys above a job file's first table."""

    output: PathText | None = None
    graphs: PathText | None = None
    report: StrictBool = True


def read_job(
    path: str | os.PathLike, output: str | os.PathLike | None, cluster: Mapping[str, Any]
) -> Job:
    """The job in a file. An `output` and any `cluster` settings take the place of its own."""
    file = Path(absolute(path))
    top_level, tables = _read(file)
    with _locating_errors(file, "cluster"):
        in_file, slurm = _cluster_table(tables.pop("cluster", {}), str(file.parent))
    given = with_absolute_paths(ClusterSettings.build(cluster), os.getcwd())
    return Job(
        folder=absolute(output) if output else _default_folder(file, top_level),
        stages=_stages(file, tables, top_level),
        graphs=top_level.graphs,
        cluster=_overridden(in_file, given),
        slurm=None if _names_a_place(given) else slurm,
    )


def folder_of(path: str | os.PathLike) -> str:
    """A job's folder, given that folder or the job file."""
    location = absolute(path)
    if not location.lower().endswith(".toml"):
        return location
    file = Path(location)
    top_level, _ = _read(file)
    return _default_folder(file, top_level)


def _default_folder(file: Path, top_level: _TopLevel) -> str:
    return top_level.output or str(file.parent / "results" / file.stem)


def _read(file: Path) -> tuple[_TopLevel, Tables]:
    """The file's top-level keys, and its tables by name. Their contents are not yet checked."""
    if not file.is_file():
        raise InputError(f"There is no job file at {file}.")
    keys = {}
    tables: Tables = {}
    content, headings = read_toml(file), headings_in(file)
    for name, value in content.items():
        is_table = isinstance(value, dict)
        if name in _TopLevel.model_fields and not (is_table and name in _TABLES):
            keys[name] = value
        elif name in STAGES and may_repeat(name):
            with _locating_errors(file):
                tables |= tables_of(name, value, headings)
        elif name in _TABLES and is_table:
            tables[name] = value
        elif name in _TABLES:
            raise InputError(f"{file.name}: '{name}' must be one table, headed [{name}].")
        elif is_table or (value and isinstance(value, list) and isinstance(value[0], dict)):
            raise InputError(f"{file.name}: unknown table [{name}]. {suggestion(name, _TABLES)}")
        else:
            hint = suggestion(name, _TopLevel.model_fields)
            raise InputError(f"{file.name}: unknown top-level key '{name}'. {hint}")
    with _locating_errors(file):
        return with_absolute_paths(_TopLevel.build(keys), str(file.parent)), tables


def _cluster_table(
    table: dict[str, Any], base: str
) -> tuple[ClusterSettings, SlurmSettings | None]:
    """The settings of [cluster], and those of [cluster.slurm] if the file has that."""
    slurm = table.pop("slurm", None)
    cluster = with_absolute_paths(ClusterSettings.build(table, also=["slurm"]), base)
    if slurm is None:
        return cluster, None
    if table or not isinstance(slurm, dict):
        raise InputError("For Slurm, give a [cluster.slurm] table and no other cluster setting.")
    return cluster, SlurmSettings.build(slurm)


def _names_a_place(cluster: ClusterSettings) -> bool:
    return any(getattr(cluster, name) is not None for name in _PLACES)


def _overridden(in_file: ClusterSettings, given: ClusterSettings) -> ClusterSettings:
    """The file's cluster settings, with those that the caller has `given` laid over them."""
    kept = in_file.model_dump(exclude_none=True)
    if _names_a_place(given):
        for name in _PLACES:
            kept.pop(name, None)
        if not given.workers:  # a memory limit applies only to local workers
            kept.pop("memory_limit", None)
    return ClusterSettings.build(kept | given.model_dump(exclude_none=True))


def _stages(file: Path, tables: Tables, top_level: _TopLevel) -> tuple[Stage, ...]:
    """The stages in the order in which they run. The last is the report, if there is one."""
    base, has_collection = str(file.parent), bool(top_level.graphs)
    report_table = tables.pop("report", {})
    stages = []
    if "sweep" in tables:
        with _locating_errors(file, "sweep"):
            stages.append(sweep_stage(tables, base, has_collection))
    else:
        for name in in_running_order(tables):
            with _locating_errors(file, name):
                stages.append(build_stage(name, tables[name], base, others=tables))
        with _locating_errors(file):
            check_connected(stages, has_collection)

    stages = [stage for stage in stages if _can_run_here(stage)]
    if not top_level.report:
        return tuple(stages)
    with _locating_errors(file, "report"):
        report = build_stage("report", report_table, base, others=[stage.name for stage in stages])
    reported = [GRAPHS if stage.makes_graphs else stage.name for stage in stages]
    if has_collection:
        reported.insert(0, GRAPHS)
    return (*stages, replace(report, reads=tuple(reported)))


def _can_run_here(stage: Stage) -> bool:
    """Whether its modules are installed. If not, only an optional stage is spared an error."""
    try:
        for module in stage.required_modules():
            require_extra(module, "torch", f"[{stage.name}]")
    except JointEmbedError as error:
        if not stage.optional:
            raise
        warn(f"Skipping an optional stage. {error}")
        return False
    return True


@contextmanager
def _locating_errors(file: Path, table: str | None = None) -> Iterator[None]:
    """Begin the message of any `InputError` with where in the file the mistake is."""
    try:
        yield
    except InputError as error:
        place = f"{file.name}, [{table}]" if table else file.name
        raise InputError(f"{place}: {error}") from None
