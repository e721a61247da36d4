"""The one pass over the files of a log, which checks each event and puts it in its bin."""

import json
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import compression, readers, sources, unread
from jointembed.formats.bins import DAY, Bins, bins_of, parse_every
from jointembed.formats.delimited import edges
from jointembed.formats.delimited.conversion import CONVERTERS
from jointembed.formats.delimited.edges import Batch, Vertices
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.events import columns, times
from jointembed.formats.events.columns import Headings
from jointembed.formats.events.times import Reading
from jointembed.formats.parts import mixed_kinds
from jointembed.formats.scratch import naming_full_temporary_folder
from jointembed.formats.settings import ImportOptions
from jointembed.formats.sorting import DiskSort
from jointembed.graphs import Graphs

MOST_BINS = 10**6  # unless --max-bins allows more; a stray date must not fill the disk


class Event(NamedTuple):
    bin: int
    time: int | float
    path: str
    line: int
    cell: str

    def __str__(self) -> str:
        return f"{self.path}: On line {self.line}, the time '{self.cell}'"


@dataclass
class LogFile:
    path: str
    earliest: Event
    latest: Event
    # These are only found if there are other files, or a stored series, to compare it with.
    step: int = DAY  # of which all its times are multiples, or 0
    vertices: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))


class Log:
    """All the events of an import. `old` is the series that they are to extend, if any."""

    reading: Reading  # that of the first file
    bins: Bins
    # By their bins. Where clocks go back, those need not be the earliest event and the latest.
    first: Event
    last: Event

    def __init__(self, options: ImportOptions, old: Graphs | None, sort: DiskSort) -> None:
        self.options, self.sort, self.vertices = options, sort, Vertices(options)
        self._old, self._before = old, record(old) if old else {}
        self.zone: str = options.time_zone or self._before.get("zone", "UTC")
        stored = self._before.get("headings")
        self.headings = Headings(*stored) if stored else None
        self.files: list[LogFile] = []  # those that have events
        self.empty_files: list[str] = []
        self.readings: dict[Reading, None] = {}
        self.notes: Counter[str] = Counter()
        self.weighted = False
        self.n_events = 0
        self.n_known = 0  # the events that were left out, since `old` has them
        # A file is known again by the events at its last moment. These are digests of a file's
        # events at that moment, and at the last moments of the files of `old`.
        self.digests: dict[tuple[str, int | float], int] = defaultdict(int)
        self._checksums = np.zeros(0, np.uint64)  # of the vertices' names
        self._path_of_kind: dict[bool, str] = {}  # a file that is bipartite, and one that is not
        self._is_several = False

    @property
    def bipartite(self) -> bool:
        return True in self._path_of_kind

    def read(self, paths: Sequence[str]) -> None:
        self._is_several = len(paths) > 1 or compression.is_archive(paths[0])
        for shown, path in _plain_files(paths, self.options):
            with readers.naming(shown):
                self._read_file(shown, path, paths)
            if not self.files or self.files[-1].path != shown:
                self.empty_files.append(shown)
            elif self._is_too_long():
                middle = self.sort.median()
                far = max(self.first, self.last, key=lambda event: abs(event.bin - middle))
                raise too_many(far, self.last.bin - self.first.bin + 1, self.bins)
        if not self.n_events:
            later = " after the last one that is stored" if self.n_known else ""
            raise InputError(f"{paths[0]}: It holds no events{later}.")
        if len(self._path_of_kind) > 1:
            raise mixed_kinds(self._path_of_kind[True], self._path_of_kind[False])

    def _read_file(self, shown: str, path: str, paths: Sequence[str]) -> None:
        table, found = self._opened(path)
        reading = None
        for batch in edges.batches(table, found, self.vertices, self.options):
            if not reading:
                reading = self._begin_file(table, found, batch, [path, *paths])
                self._path_of_kind[bool(found.bipartite)] = shown
            moments = times.values(batch, table, reading, guessed=not self.options.time_unit)
            self._add(shown, batch, moments)
            if self.n_events and self._is_too_long():
                return

    def _is_too_long(self) -> bool:
        return self.last.bin - self.first.bin >= (self.options.max_bins or MOST_BINS)

    def _opened(self, path: str) -> tuple[Table, Description]:
        _require_table(path)
        table = Table(path, self.options)
        return table, columns.describe(table, self.headings)

    def _begin_file(
        self, table: Table, found: Description, batch: Batch, paths: Sequence[str]
    ) -> Reading:
        """From a file's first events: how its times are read."""
        reading = self._reading(batch, found.heading(found.roles["time"]), paths)
        if not self.readings:
            self._begin(reading, batch.weights is not None)
        if self.weighted != (batch.weights is not None):
            raise InputError(
                "Only some of the files have a column of weights. Name it with --weight-column, "
                "or count the events with --weight-column none."
            )
        # Files may spell their times differently, if those are on one clock.
        is_alike = (reading.dated, reading.zoned) == (self.reading.dated, self.reading.zoned)
        if not (is_alike and parse_every(str(self.options.every))[1]):
            reading = self.reading
        self.readings[reading] = None
        if found.header and not self.headings:
            self.headings = Headings(found.header, found.roles)
        self.notes.update(found.account(table))
        return reading

    def _begin(self, reading: Reading, weighted: bool) -> None:
        """The first file decides the bins."""
        options, self.reading, self.weighted = self.options, reading, weighted
        if options.time_zone and not reading.dated:
            raise InputError(
                "Its times are plain numbers, which have no zone. Leave out --time-zone, or add "
                "--time-unit s if they are Unix times."
            )
        self.bins = reading.bins(str(options.every), options.origin)
        if self._old and not options.origin:
            theirs = bins_of(self._old)
            if (theirs.width, theirs.unit) == (self.bins.width, self.bins.unit):
                self.bins = theirs

    def _reading(self, batch: Batch, heading: str, paths: Sequence[str]) -> Reading:
        """Where the order of day and month is open, earlier events or later ones may settle it."""
        if self._old and not bins_of(self._old).unit:
            heading = ""  # a series of plain numbers goes on as such
        choices = times.readings(batch, heading, self.options)
        formats = [self._before.get("format"), *(each.format for each in self.readings)]
        if known := [each for each in choices if each.format in formats]:
            return known[0]
        if len(choices) > 1:
            choices = times.settled(choices, self._all_batches(paths))
        if len(choices) > 1:
            remedy = " or ".join(f"--time-format '{each.format}'" for each in choices)
            raise InputError(
                f"On line {batch.lines[0]}, '{batch.cells['time'][0][:40]}' does not show the "
                f"order of day, month and year, nor does any other date. Add {remedy}."
            )
        return choices[0]

    def _all_batches(self, paths: Sequence[str]) -> Iterator[Batch]:
        for _, path in _plain_files(paths, self.options):
            yield from edges.batches(*self._opened(path), Vertices(self.options), self.options)

    def _add(self, path: str, batch: Batch, moments: np.ndarray) -> None:
        if batch.weights is not None and (is_infinite := np.isinf(batch.weights)).any():
            raise InputError(
                f"On line {batch.lines[is_infinite.argmax()]}, the weight is infinite. Write a "
                "number, or NaN if it is unknown."
            )
        stored_moments = [moment for _, moment, _ in self._before.get("marks", ())]
        for moment in {moments.max().item(), *stored_moments}:
            self.digests[path, moment] += self._digest(batch, moments == moment)
        if stored_moments and self.options.overlap == "drop":
            is_new = moments > max(stored_moments)
            self.n_known += int((~is_new).sum())
            batch, moments = batch.only(is_new), moments[is_new]
            if not len(moments):
                return

        local = times.on_clock(moments, self.zone) if self.reading.zoned else moments
        bins = self.bins.numbers(local)

        def event(at: Any) -> Event:
            place = path, int(batch.lines[at]), str(batch.cells["time"][at]).strip()[:40]
            return Event(int(bins[at]), moments[at].item(), *place)

        earliest, latest = event(moments.argmin()), event(moments.argmax())
        if not self.files or self.files[-1].path != path:
            self.files.append(LogFile(path, earliest, latest))
        file = self.files[-1]
        file.earliest = min(file.earliest, earliest, key=lambda each: each.time)
        file.latest = max(file.latest, latest, key=lambda each: each.time)
        if self._is_several or self._old:
            file.step = min(file.step, times.step_of(moments, self.reading))
            file.vertices = pd.unique(np.concatenate([file.vertices, batch.sources, batch.targets]))
        ends = [earliest, latest, *([self.first, self.last] if self.n_events else [])]
        if local is not moments:
            ends += [event(bins.argmin()), event(bins.argmax())]
        self.first, self.last = min(ends), max(ends)
        self.n_events += len(bins)

        kept = {"sources": batch.sources, "targets": batch.targets}
        if batch.weights is not None:
            kept["weights"] = batch.weights
        if self._is_several and self.options.overlap != "keep":
            kept["times"] = moments.astype(float)
            kept["files"] = np.full(len(bins), len(self.files) - 1, np.int32)
        self.sort.add(bins, kept)

    def _digest(self, batch: Batch, mask: np.ndarray) -> int:
        """Of some events, whatever their order. Those of two sets add up to that of both."""
        new = islice(self.vertices.numbers, len(self._checksums), None)
        checksums = np.array([zlib.crc32(name.encode()) for name in new], np.uint64)
        self._checksums = np.append(self._checksums, checksums)
        pairs = self._checksums[batch.sources[mask]] << 32 | self._checksums[batch.targets[mask]]
        return int((pd.util.hash_array(pairs) >> 32).sum())


@contextmanager
def reading(paths: Sequence[str], options: ImportOptions, old: Graphs | None) -> Iterator[Log]:
    with naming_full_temporary_folder(), DiskSort() as sort:
        log = Log(options, old, sort)
        log.read(paths)
        yield log


def record(graphs: Graphs) -> dict[str, Any]:
    """What a series keeps of its log, for appends."""
    return json.loads(graphs.attrs.get("events", "{}"))


def too_many(event: Event, size: int, bins: Bins) -> InputError:
    return InputError(
        f"{event} stretches the series to {size:,} bins of {bins.every}. Correct or remove it. "
        "If it is right, widen --every, or allow that many with --max-bins."
    )


def _require_table(path: str) -> None:
    start = b"\0" if os.path.isdir(path) else unread.start_of(path)
    is_text = b"\0" not in start and not start.startswith((b"<?xml", b'{"', b"[{"))
    if not (is_text or unread.ending(path) in CONVERTERS):
        raise InputError(
            "It is not a table in xlsx, Parquet, netCDF or UTF-8 text, from which logs are read. "
            "Save it as CSV in UTF-8. If it holds graphs, leave out --time-column and --every."
        )


def _plain_files(paths: Sequence[str], options: ImportOptions) -> Iterator[tuple[str, str]]:
    """Each file's name for messages, and where to read it. Archives give one member at a time."""
    for path in paths:
        if not compression.is_archive(path):
            yield path, path
            continue
        with readers.naming(path):
            unread.start_of(path)
            for name, content in compression.members(path):
                steps = [step for step in name.split("/") if step not in ("", ".", "..")]
                if any(map(sources.is_hidden, steps)) or not sources.graph_files([name], options):
                    continue
                if content is None or compression.is_archive(name):
                    raise InputError(f"{name} is a link or another archive. Unpack them first.")
                with compression.copied(content, name, path) as copy:
                    yield os.path.join(path, *steps), copy
