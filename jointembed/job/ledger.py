"""What a job's folder holds, and from what it was made.

A stage's *recipe* is all that decides its output: jointembed's version, the stage's settings, the
digests of the user's files that it reads, and the keys of the stages that it reads. Its *key* is
the digest of its recipe. Outputs and checkpoints count only under the key that made them, so work
on different data or settings never mixes.

A recipe holds no absolute path. So a study that is moved or copied has the same keys.
"""

import os
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from jointembed.analyses.request import protect
from jointembed.errors import InputError, JointEmbedError, warn
from jointembed.job.digests import FileDigests, digest
from jointembed.job.plan import Job
from jointembed.job.stages import Stage
from jointembed.job.state import RECORDS, read_record, write_record
from jointembed.store.atomic import check_output
from jointembed.store.inputs import check_apart
from jointembed.store.location import exists, names_in, remove
from jointembed.store.opening import recover
from jointembed.verbs import GRAPHS
from jointembed.version import __version__


class _OutputRecord(BaseModel):
    """What is stored about one output. Until a stage has begun, its record is empty."""

    key: str | None = None  # of the work that made the output
    recipe: dict[str, Any] = {}  # what that key digests
    contents: str | None = None  # the output's own digest, as it was written
    begun: str | None = None  # the key of unfinished work that may replace the output


class Ledger:
    """Compares a job with the records in its folder, and keeps them as its stages run.

    It looks at the job's input files when it is made, and holds the job to them from then on.
    """

    def __init__(self, job: Job) -> None:
        self.job = job
        self._digests = FileDigests()
        self._recipes: dict[str, dict[str, Any]] = {}
        for stage in job.stages:
            recorded = self._read(stage.output).recipe
            self._recipes[stage.name] = {
                "version": __version__,
                "settings": _settings_that_count(stage, recorded.get("settings")),
                "files": self._digest_inputs(stage, stage.files, recorded.get("files", {})),
                "parents": {parent.output: self.key(parent) for parent in job.parents(stage)},
            }

    def key(self, stage: Stage) -> str:
        return digest(self._recipes[stage.name])

    def checkpoints(self, stage: Stage) -> str:
        """The folder for the stage's checkpoints under its present key."""
        return f"{self._all_checkpoints(stage)}/{self.key(stage)}"

    def remaining(self, overwrite: bool) -> list[Stage]:
        """The stages still to run. Refuses, before any of them, to replace a result unasked."""
        stages = []
        for stage in self.job.stages:
            output = self.job.output(stage)
            self._protect_inputs(output)
            check_output(output, overwrite=True, collection=stage.makes_graphs)
            if exists(output):
                record = self._read(stage.output)
                if record.key == self.key(stage) and self._is_intact(stage):
                    continue
                allowed_earlier = record.begun == self.key(stage)
                # The report holds nothing but what the results hold, so it is no loss.
                if not (overwrite or allowed_earlier or stage.name == "report"):
                    reason = self._why_outdated(stage, record.recipe)
                    raise InputError(
                        f"{output} {reason}. Add --overwrite to run the stages that this affects "
                        "again, or choose another folder with -o."
                    )
            stages.append(stage)
        return stages

    def begin(self, stage: Stage) -> None:
        """Record that the stage runs, so that a later attempt need not ask to overwrite again."""
        changed = self._changed_input(stage)
        if changed:
            raise _changed_while_running(changed, stage)
        record = self._read(stage.output)
        record.begun = self.key(stage)
        write_record(record, self._record_file(stage.output))

    def finish(self, stage: Stage) -> None:
        """Record the stage's output, and remove its checkpoints and whatever it has outdated."""
        changed = self._changed_input(stage)
        if changed:
            remove(self._all_checkpoints(stage))  # they may be of either input, or of both
            raise _changed_while_running(changed, stage)
        record = _OutputRecord(
            key=self.key(stage),
            recipe=self._recipes[stage.name],
            contents=self._digests.of([self.job.output(stage)]),
        )
        self._remove_outdated(stage.output, record.key)
        write_record(record, self._record_file(stage.output))
        remove(self._all_checkpoints(stage))

    def warn_of_changes(self) -> None:
        """Results are right for the inputs that they were made from, even if those change later."""
        changes = [self._changed_input(stage) for stage in self.job.stages]
        for changed in dict.fromkeys(changes):
            if changed:
                warn(
                    f"{changed} changed while the job ran, and its results are of the earlier "
                    "data. Submit it again with --overwrite."
                )

    def _protect_inputs(self, output: str) -> None:
        """Refuse an output that would replace, or lie inside, anything that the job reads."""
        for stage in self.job.stages:
            for setting, paths in stage.files.items():
                if setting == "source":
                    # There may be very many graph files, and only a folder can hold an output.
                    paths = [path for path in paths if os.path.isdir(path)]
                check_apart(output, paths)
        if self.job.graphs:
            protect(output, self.job.graphs)

    def _digest_inputs(
        self, stage: Stage, files: dict[str, list[str]], recorded: dict[str, str]
    ) -> dict[str, str]:
        """The digests, by setting, of the stage's `files` and of a collection that the job names.

        `recorded` has the digests that they will be compared with.
        """
        if self.job.graphs and GRAPHS in stage.reads:
            recover(self.job.graphs)
            files = files | {GRAPHS: [self.job.graphs]}
        digests = {}
        for setting, paths in files.items():
            digests[setting] = self._digests.of(paths, recorded.get(setting))
        return digests

    def _is_intact(self, stage: Stage) -> bool:
        """Whether the stage's output is still as it was written."""
        recorded = self._read(stage.output).contents
        return self._digests.of([self.job.output(stage)], recorded) == recorded

    def _why_outdated(self, stage: Stage, recorded: dict[str, Any]) -> str:
        """Why an output with the `recorded` recipe does not count, in words to follow its path."""
        current = self._recipes[stage.name]
        if not recorded:
            return "already exists, and this job did not make it"
        if recorded["version"] != current["version"]:
            return f"was made by jointembed {recorded['version']}"
        for name in sorted(recorded["files"] | current["files"]):
            if recorded["files"].get(name) == current["files"].get(name):
                continue
            reason = f"was made from other data: the files of '{name}' have changed"
            if name in stage.files and self._digests.rely_on_times(stage.files[name]):
                reason += ", or were copied without their times (`cp -a` keeps them)"
            return reason
        for name, value in current["settings"].items():
            before = recorded["settings"].get(name)
            if before != value:
                return f"was made with other settings: '{name}' has changed from {before!r}"
        if recorded != current:
            return "was made from other data or settings, which have since changed"
        return "was damaged or changed after this job made it, and any append to it would be lost"

    def _changed_input(self, stage: Stage) -> str | None:
        """Words for an input that differs from what the stage's key records, if there is one."""
        before = self._recipes[stage.name]["files"]
        try:
            current = self._digest_inputs(stage, stage.find_files(), before)
            for parent in self.job.parents(stage):
                if not self._is_intact(parent):
                    return self.job.output(parent)
        except (InputError, FileNotFoundError):  # it has gone
            return f"An input of [{stage.name}]"
        for setting in before:
            if current[setting] != before[setting]:
                return f"The input '{setting}'"
        return None

    def _remove_outdated(self, parent: str, parent_key: str | None) -> None:
        """Remove whatever was made from the output `parent` under another key than `parent_key`.

        That includes the outputs of stages that have since been taken out of the job file.
        """
        for file_name in names_in(f"{self.job.folder}/{RECORDS}/outputs"):
            output = file_name.removesuffix(".json")  # a draft's name gives an empty record
            parents = self._read(output).recipe.get("parents", {})
            if parent in parents and parents[parent] != parent_key:
                self._remove_outdated(output, None)
                check_output(f"{self.job.folder}/{output}", overwrite=True)  # it must be ours
                remove(f"{self.job.folder}/{output}")
                remove(self._record_file(output))

    def _read(self, output: str) -> _OutputRecord:
        return read_record(_OutputRecord, self._record_file(output)) or _OutputRecord()

    def _record_file(self, output: str) -> str:
        return f"{self.job.folder}/{RECORDS}/outputs/{output}.json"

    def _all_checkpoints(self, stage: Stage) -> str:
        return f"{self.job.folder}/{RECORDS}/checkpoints/{stage.name}"


def _settings_that_count(stage: Stage, recorded: dict[str, Any] | None) -> dict[str, Any]:
    """The stage's settings for its recipe, given those `recorded` with its output, if any.

    Paths are left out, since the files' digests stand for them. So is a setting that the record
    lacks and the job file does not give: a release that adds an option outdates no result.
    """
    settings = stage.settings.model_dump(mode="json", exclude=set(stage.files))
    if recorded is None:
        return settings
    counted = recorded.keys() | stage.settings.model_fields_set
    settings = {name: value for name, value in settings.items() if name in counted}
    with suppress(InputError):
        # Nor does one that now writes the same value in another way, as a list of one name.
        as_read_today = stage.settings.build(settings | recorded).model_dump(mode="json")
        for name in settings.keys() & recorded.keys():
            if as_read_today[name] == settings[name]:
                settings[name] = recorded[name]
    return settings


def _changed_while_running(what: str, stage: Stage) -> JointEmbedError:
    return JointEmbedError(
        f"{what} changed while the job ran, so [{stage.name}] does not count as finished. "
        "Once nothing writes there, submit the job again with --overwrite."
    )
