"""The one pass over the files of a log, which checks each event and puts it in its bin."""

import json
import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.formats import compression, readers, sources, text, unread
from jointembed.formats.bins import Bins, bins_of, parse_every
from jointembed.formats.delimited import checks
from jointembed.formats.events import columns, times
from jointembed.formats.events.columns import EventBatch, Headings
from jointembed.formats.events.names import VertexCodes
from jointembed.formats.events.tally import Tally
from jointembed.formats.events.times import Reading
from jointembed.formats.parts import mixed_kinds
from jointembed.formats.scratch import naming_full_temporary_folder
from jointembed.formats.settings import ImportOptions
from jointembed.graphs import Graphs

MOST_BINS = 10**6  # unless --max-bins allows more; a stray date must not fill the disk
_ROUNDED = (
    "The times seem to have lost their last digits, as a spreadsheet's 1.61539E+12 has, so events "
    "may be in the wrong bins. If so, export the log again with all digits"
)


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
    """A file is known again by its last moment, and by a digest of the events at that moment."""

    path: str
    last: Event | None = None
    digests: dict[int | float, int] = field(default_factory=lambda: defaultdict(int))

    @property
    def mark(self) -> list:
        assert self.last
        return [self.last.bin, self.last.time, self.digests[self.last.time]]


class Log:
    """All the events of an import. `old` is the series that they are to extend, if any."""

    reading: Reading
    bins: Bins
    first: Event
    last: Event

    def __init__(self, options: ImportOptions, old: Graphs | None, tally: Tally) -> None:
        self.options, self.tally, self.names = options, tally, VertexCodes()
        self._old, self._before = old, record(old) if old else {}
        self.zone: str = options.time_zone or self._before.get("zone", "UTC")
        self.watched = [time for _, time, _ in self._before.get("marks", ())]
        self.files: list[LogFile] = []
        self._path_of_kind: dict[bool, str] = {}  # a file that is bipartite, and one that is not
        self.notes: Counter[str] = Counter()
        self.warnings: dict[str, None] = {}
        self.weighted, self.n_events = False, 0
        self.readings: dict[Reading, None] = {}  # of all files; `reading` is that of the first
        self.headings = (
            Headings(*self._before["headings"]) if self._before.get("headings") else None
        )

    def read(self, paths: Sequence[str]) -> None:
        for shown, path in _plain_files(paths, self.options):
            file = LogFile(shown)
            with readers.naming(shown):
                unread.start_of(path)
                for batch in columns.batches(path, self.options, self.headings):
                    if not file.last:
                        reading = self._open(batch, path, paths)
                        self._path_of_kind[bool(batch.found.bipartite)] = shown
                    self._add(file, batch, reading)
                    if self.last.bin - self.first.bin >= (self.options.max_bins or MOST_BINS):
                        break
            self.files.append(file)
            if self.n_events:
                self._check_span()
        if not self.n_events:
            raise InputError(f"{paths[0]}: It holds no events.")
        if len(self._path_of_kind) > 1:
            raise mixed_kinds(self._path_of_kind[True], self._path_of_kind[False])

    @property
    def bipartite(self) -> bool:
        return True in self._path_of_kind

    def _open(self, batch: EventBatch, path: str, paths: Sequence[str]) -> Reading:
        """From a file's first events: how its times are read."""
        found, reading = batch.found, self._reading(batch, [path, *paths])
        if not self.n_events:
            self._begin(reading, "weight" in batch.cells)
        if self.weighted != ("weight" in batch.cells):
            raise InputError(
                "Only some of the files have a column of weights. Name it with --weight-column, "
                "or count the events with --weight-column none."
            )
        # Files may spell their times differently, if those are on one clock.
        alike = (reading.dated, reading.zoned) == (self.reading.dated, self.reading.zoned)
        reading = reading if alike and parse_every(str(self.options.every))[1] else self.reading
        self.readings[reading] = None
        if found.header and not self.headings:
            self.headings = Headings(found.header, found.roles)
        self.notes.update([str(found), *found.notes])
        self.warnings |= dict.fromkeys(found.warnings)
        return reading

    def _begin(self, reading: Reading, weighted: bool) -> None:
        """The first file decides the bins."""
        options, self.reading, self.weighted = self.options, reading, weighted
        if options.time_zone and not self.reading.dated:
            raise InputError(
                "Its times are plain numbers, which have no zone. Leave out --time-zone, or add "
                "--time-unit s if they are Unix times."
            )
        self.bins = self.reading.bins(str(options.every), options.origin)
        if self._old and "every" in self._old.attrs and not options.origin:
            theirs = bins_of(self._old)
            if (theirs.width, theirs.unit) == (self.bins.width, self.bins.unit):
                self.bins = theirs

    def _reading(self, batch: EventBatch, paths: Sequence[str]) -> Reading:
        """Where the order of day and month is open, earlier events or later ones may settle it."""
        options = self.options
        choices = times.readings(batch, options.time_unit, options.time_format)
        formats = [self._before.get("format"), *(each.format for each in self.readings)]
        if known := [each for each in choices if each.format in formats]:
            return known[0]
        if len(choices) > 1:
            files = (path for _, path in _plain_files(paths, self.options))
            later = (b for path in files for b in columns.batches(path, options, self.headings))
            choices = times.settled(choices, later)
        if len(choices) > 1:
            remedy = " or ".join(f"--time-format '{each.format}'" for each in choices)
            raise InputError(
                f"On line {batch.lines[0]}, '{batch.cells['time'][0][:40]}' does not show the "
                f"order of day, month and year, nor does any other date. Add {remedy}."
            )
        return choices[0]

    def _add(self, file: LogFile, batch: EventBatch, reading: Reading) -> None:
        moments = times.values(batch, reading, guessed=not self.options.time_unit)
        bins = self.bins.numbers(times.on_clock(moments, self.zone) if reading.zoned else moments)
        sources, targets = self.names.of(batch, "source"), self.names.of(batch, "target")
        if not file.last and times.are_rounded(batch, reading, moments):
            self.warnings[_ROUNDED] = None
        if batch.found.bipartite is None:
            checks.check_sides(sources, targets, list(self.names.codes))
        if self.weighted:
            self.tally.add(bins, sources, targets, _weights(batch))
        else:
            self.tally.add(bins, sources, targets)

        def event(at: Any) -> Event:
            place = file.path, int(batch.lines[at]), str(batch.cells["time"][at]).strip()[:40]
            return Event(int(bins[at]), moments[at].item(), *place)

        # Where clocks go back, the first moment need not be in the first bin.
        orders = [moments] if self.zone == "UTC" else [moments, bins]
        ends = [event(pick(each)) for each in orders for pick in (np.argmin, np.argmax)]
        file.last = max(*ends, file.last or ends[0])
        if self.n_events:
            ends += [self.first, self.last]
        self.first, self.last = min(ends), max(ends)
        self.n_events += len(bins)
        for moment in {file.last.time, *self.watched}:
            if len(at := np.flatnonzero(moments == moment)):
                file.digests[moment] += self.names.digest(sources[at], targets[at])

    def _check_span(self) -> None:
        size, most = self.last.bin - self.first.bin + 1, self.options.max_bins or MOST_BINS
        if size > most:
            middle = self.tally.middle()
            far = max(self.first, self.last, key=lambda event: abs(event.bin - middle))
            raise too_many(far, size, self.bins)


@contextmanager
def reading(paths: Sequence[str], options: ImportOptions, old: Graphs | None) -> Iterator[Log]:
    with naming_full_temporary_folder(), tempfile.TemporaryFile() as scratch:
        log = Log(options, old, Tally(scratch))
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


def _weights(batch: EventBatch) -> np.ndarray:
    cells, found = batch.cells["weight"], batch.found
    if cells.dtype == object:
        if not found.decimal and "," in "".join(cells):
            found.decimal = text.weight_mark(cells, None)
        cells = text.numbers(cells.tolist(), found.decimal, batch.lines)
    if (infinite := np.isinf(cells)).any():
        raise InputError(
            f"On line {batch.lines[infinite.argmax()]}, the weight is infinite. Write a number, "
            "or NaN if it is unknown."
        )
    return cells.astype(float)
