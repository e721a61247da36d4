"""What a job's folder holds, and from what it was made.

A stage's key digests its settings, its files and the keys of the stages that it reads. Outputs
and checkpoints count only under the key that made them, so old and new work never mix.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from jointembed.analyses.request import protect
from jointembed.errors import InputError, JointEmbedError, warn
from jointembed.job.file import Job
from jointembed.job.stages import GRAPHS, Stage
from jointembed.job.state import STATE, read_record, write_record
from jointembed.store.atomic import check_output, recover
from jointembed.store.inputs import check_apart
from jointembed.store.location import accessing, exists, filesystem, is_remote, names_in, remove
from jointembed.store.root import read_root
from jointembed.version import __version__

# Reading more than this at each submission would be slow: sizes and times stand in for it.
_MOST_BYTES_READ = 2**30


class _Entry(BaseModel):
    """The record of one output."""

    key: str | None = None
    recipe: dict[str, Any] = {}  # what the key digests
    contents: str | None = None
    begun: str | None = None  # the key of unfinished work that may replace the output


@dataclass(frozen=True)
class Ledger:
    job: Job
    recipes: dict[str, dict[str, Any]]
    hashes: dict[tuple, str] = field(default_factory=dict)  # of the files that have been read

    @classmethod
    def of(cls, job: Job) -> "Ledger":
        """Look at the job's input files as they are now."""
        ledger = cls(job, {})
        for stage in job.stages:
            ledger.recipes[stage.name] = {
                "version": __version__,
                "settings": ledger._settings(stage),
                "files": ledger._inputs(stage, stage.files),
                "parents": {parent.output: ledger.key(parent) for parent in job.parents(stage)},
            }
        return ledger

    def key(self, stage: Stage) -> str:
        return digest(self.recipes[stage.name])

    def remaining(self, overwrite: bool) -> list[Stage]:
        """The stages still to run. Refuses, before any of them, to replace a result unasked."""
        stages = []
        for stage in self.job.stages:
            output, entry = self.job.output(stage), self._entry(stage.output)
            self._protect_inputs(output)
            check_output(output, overwrite=True, collection=stage.makes_graphs)
            if exists(output):
                if entry.key == self.key(stage) and entry.contents == self._digest(output):
                    continue
                # The report holds nothing but what the results hold.
                if not (overwrite or entry.begun == self.key(stage) or stage.name == "report"):
                    raise InputError(
                        f"{output} {self._difference(stage, entry)}. Add --overwrite to run the "
                        "stages that this affects again, or choose another folder with -o."
                    )
            stages.append(stage)
        return stages

    def checkpoints(self, stage: Stage) -> str:
        return f"{self._checkpoints(stage)}/{self.key(stage)}"

    def begin(self, stage: Stage) -> None:
        if changed := self._changed_input(stage):
            raise _changed(changed, stage)
        entry = self._entry(stage.output).model_copy(update={"begun": self.key(stage)})
        write_record(entry, self._record(stage.output))

    def finish(self, stage: Stage) -> None:
        if changed := self._changed_input(stage):
            remove(self._checkpoints(stage))  # they may be of the old input, the new, or both
            raise _changed(changed, stage)
        contents = self._digest(self.job.output(stage))
        entry = _Entry(key=self.key(stage), recipe=self.recipes[stage.name], contents=contents)
        self._remove_outdated(stage.output, entry.key)
        write_record(entry, self._record(stage.output))
        remove(self._checkpoints(stage))

    def warn_of_changes(self) -> None:
        """Results are right for the inputs that they were made from, even if those change later."""
        for changed in dict.fromkeys(filter(None, map(self._changed_input, self.job.stages))):
            warn(
                f"{changed} changed while the job ran, and its results are of the earlier data. "
                "Submit it again with --overwrite."
            )

    def _protect_inputs(self, output: str) -> None:
        for stage in self.job.stages:
            for name, paths in stage.files.items():
                check_apart(output, filter(os.path.isdir, paths) if name == "source" else paths)
        if self.job.graphs:
            protect(output, self.job.graphs)

    def _inputs(self, stage: Stage, files: dict[str, list[str]]) -> dict[str, str]:
        """The digests of what the stage reads from outside the job's folder."""
        if self.job.graphs and GRAPHS in stage.reads:
            recover(self.job.graphs)
            files = files | {GRAPHS: [self.job.graphs]}
        return {name: self._digest(*paths) for name, paths in files.items()}

    def _changed_input(self, stage: Stage) -> str | None:
        """The name of one that is no longer as the stage's key records it."""
        try:
            now = self._inputs(stage, stage.find_files())
            for parent in self.job.parents(stage):
                if self._digest(self.job.output(parent)) != self._entry(parent.output).contents:
                    return self.job.output(parent)
        except (InputError, FileNotFoundError):  # it has gone
            return f"An input of [{stage.name}]"
        before = self.recipes[stage.name]["files"]
        return next((f"The input '{name}'" for name in before if now[name] != before[name]), None)

    def _digest(self, *locations: str) -> str:
        return digest_files(*locations, known=self.hashes)

    def _settings(self, stage: Stage) -> dict[str, Any]:
        """A setting that an earlier release lacked changes nothing while it is left unset."""
        settings = stage.settings.model_dump(mode="json", exclude=set(stage.files))
        known = {*self._entry(stage.output).recipe.get("settings", settings)}
        return {k: v for k, v in settings.items() if k in known | stage.settings.model_fields_set}

    def _remove_outdated(self, parent: str, key: str | None) -> None:
        """Remove what was made from an earlier `parent`, even by stages that the job has lost."""
        for record in names_in(f"{self.job.folder}/{STATE}/outputs"):
            output = record.removesuffix(".json")  # a draft's name gives an empty entry
            if self._entry(output).recipe.get("parents", {}).get(parent, key) != key:
                self._remove_outdated(output, None)
                check_output(f"{self.job.folder}/{output}", overwrite=True)
                remove(f"{self.job.folder}/{output}")
                remove(self._record(output))

    def _difference(self, stage: Stage, entry: _Entry) -> str:
        old, new = entry.recipe, self.recipes[stage.name]
        if not old:
            return "already exists, and this job did not make it"
        if old["version"] != new["version"]:
            return f"was made by jointembed {old['version']}"
        for name in sorted(old["files"] | new["files"]):
            if old["files"].get(name) != new["files"].get(name):
                return f"was made from other data: the files of '{name}' have changed"
        for name, value in new["settings"].items():
            if (before := old["settings"].get(name)) != value:
                return f"was made with other settings: '{name}' has changed from {before!r}"
        if old != new:
            return "was made from other data or settings, which have since changed"
        return "was damaged or changed after this job made it, and any append to it would be lost"

    def _entry(self, output: str) -> _Entry:
        return read_record(_Entry, self._record(output)) or _Entry()

    def _record(self, output: str) -> str:
        return f"{self.job.folder}/{STATE}/outputs/{output}.json"

    def _checkpoints(self, stage: Stage) -> str:
        return f"{self.job.folder}/{STATE}/checkpoints/{stage.name}"


def _changed(what: str, stage: Stage) -> JointEmbedError:
    return JointEmbedError(
        f"{what} changed while the job ran, so [{stage.name}] does not count as finished. "
        "Once nothing writes there, submit the job again with --overwrite."
    )


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def digest_files(*locations: str, known: dict[tuple, str]) -> str:
    """The names and contents of some files or folders. Moving them together changes nothing.

    A file is read only if `known` has no hash for its present size and times.
    """
    files: dict[str, dict[str, Any]] = {}
    for location in locations:
        files |= _files_at(location)
    small = sum(info["size"] for info in files.values()) <= _MOST_BYTES_READ
    top = os.path.commonpath([os.path.dirname(name) for name in files] or [""])
    return digest({k.removeprefix(top): _stamp(info, small, known) for k, info in files.items()})


def _files_at(location: str) -> dict[str, dict[str, Any]]:
    """By path. Neither a user's notes in a store count, nor what looking at a folder leaves."""
    if not exists(location):
        raise InputError(f"{location} does not exist.")
    fs, path = filesystem(location)
    real = path if is_remote(location) else os.path.realpath(path)
    with accessing(location):
        listed = fs.find(real, detail=True)
    found = {name.removeprefix(real.replace(os.sep, "/")): info for name, info in listed.items()}
    root = read_root(location) if len(found) > 1 else None
    if root and root.is_ours:
        counted = {f"/{name}" for name in root.own(name[1:] for name in found)}
    else:
        counted = {name for name in found if not name.endswith(".DS_Store")}
    return {path + name: info for name, info in found.items() if name in counted}


def _stamp(info: dict[str, Any], read: bool, known: dict[tuple, str]) -> str:
    if "ETag" in info:  # S3 has digested the object already
        return info["ETag"]
    if not read:
        return f"{info['size']} {info['mtime']}"
    found = os.stat(info["name"])
    version = info["name"], found.st_size, found.st_mtime_ns, found.st_ctime_ns
    if version not in known:
        with accessing(info["name"]), open(info["name"], "rb") as file:
            known[version] = hashlib.file_digest(file, "sha256").hexdigest()
    return known[version]
