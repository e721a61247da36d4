"""Finding the options with which `import` reads some files.

Where `import` stops to ask, its message names the options that could settle the matter. Each is
tried here, and kept only if the data bear it out. Otherwise the question goes to the user.
"""

import json
import math
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jointembed.analyses.collection.run import import_graphs
from jointembed.design.names import is_of_times
from jointembed.english import count
from jointembed.errors import InputError
from jointembed.formats.settings import ImportSettings
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block

Options = dict[str, Any]

# Of more bytes than this, only some files are read, and at least this many. Higher limits check
# more of the data, and take longer.
_MOST_BYTES = 2**27
_FEWEST_FILES = 48
# The options about tables and the choice of graphs, which a trial of a layout does without.
_OF_TABLES = ("covariates", "id_column", "missing", "vertices", "drop_unlisted", "where")
_COLUMNS_TRIED = 8  # for a log's dates
# Widths of bins, from coarse to fine. The first that fills enough bins is taken.
_WIDTHS_OF_DATES: tuple[str, ...] = ("1mo", "1w", "1d", "1h", "15min", "1min", "1s")
_WIDTHS_OF_NUMBERS = tuple(str(10**power) for power in range(7, -1, -1))
_ENOUGH_BINS = 24
_MOST_MONTHS = 400
_MOST_DAYS = 1500
_FEWEST_VOLUMES = 30  # a shorter axis is hardly time, if the other one is long
# Signals are smooth along an axis if successive values have this correlation, and it is this far
# above that along the other axis. Lower limits would take regions sorted by network for time.
_SMOOTH = 0.5
_SMOOTHER_BY = 0.2


class Reading(NamedTuple):
    settings: ImportSettings
    graphs: Graphs  # perhaps of only some of the files
    guesses: list[str]  # what was taken for what, in sentences
    account: list[str]  # the import's own


class _Guess(NamedTuple):
    options: Options  # None takes one away
    reason: str


@dataclass(frozen=True)
class _Trial:
    """The user's sources, with the options so far."""

    sources: Sequence[str]
    options: Options
    scratch: str  # a folder for a collection that is too large for memory

    def with_options(self, **options: Any) -> "_Trial":
        merged = {
            key: value for key, value in (self.options | options).items() if value is not None
        }
        return replace(self, options=merged)

    def settings(self) -> ImportSettings:
        return ImportSettings.build({**self.options, "source": self.sources})

    def files(self) -> list[str]:
        return self.settings().input_files()["source"]

    def graphs(self) -> Graphs:
        files = self.files()
        sample = _sample(files)
        options = {**self.options, "workers": 0}
        if _size(sample) > _MOST_BYTES:
            options |= {"output": f"{self.scratch}/graphs.zarr", "overwrite": True}
        return import_graphs(self.sources if sample == files else sample, **options)

    def attempt(self, **options: Any) -> Graphs | None:
        """The graphs with these further options and no tables, or None if they are refused."""
        with suppress(InputError):
            return self.with_options(**dict.fromkeys(_OF_TABLES), **options).graphs()
        return None


def read(sources: Sequence[str], table: str | None, stated: Options, scratch: str) -> Reading:
    """`table` lists the graphs, or perhaps the vertices. The `stated` options are all kept."""
    if not isinstance(stated.get("covariates", ""), str | os.PathLike | None):
        raise InputError("A job file names its table of covariates. Save that, and give its path.")
    trial = _Trial(sources, stated, scratch).with_options(
        **({"covariates": table} if table else {})
    )
    guesses: list[str] = []
    while True:
        try:
            trial.settings().check_job({})
            graphs = trial.graphs()
            break
        except InputError as refusal:
            guess = _guess(trial, str(refusal), table)
            if guess is None:
                raise InputError(" ".join([*guesses, str(refusal)])) from None
        trial = trial.with_options(**guess.options)
        guesses.append(guess.reason)

    account = json.loads(graphs.attrs["account"])
    files = trial.files()
    if len(_sample(files)) < len(files):
        guesses.append(
            f"Only {len(_sample(files)):,} of the {len(files):,} files were read so far."
        )
        account = []  # it would list the other files' rows as having no graph
    return Reading(trial.settings(), graphs, guesses, account)


def _guess(trial: _Trial, refusal: str, table: str | None) -> _Guess | None:
    """Each guess gives an option that was lacking, so there is an end to them."""
    for guess_from in (_events, _layers, _signals, _time_axis, _directions):
        if guess := guess_from(trial, refusal):
            return guess
    if table and trial.options.get("covariates") == table:
        return _table_of_vertices(trial, table)
    return None


def _size(files: Sequence[str]) -> int:
    """A store in a folder counts as large."""
    return sum(os.path.getsize(each) if os.path.isfile(each) else _MOST_BYTES + 1 for each in files)


def _sample(files: list[str]) -> list[str]:
    """All of them if they are small, and otherwise some from all over the list."""
    step = min(math.ceil(_size(files) / _MOST_BYTES), len(files) // _FEWEST_FILES)
    if step < 2:
        return files
    # At random, since even steps could meet only the first of each subject's scans.
    chosen = np.random.default_rng(0).choice(len(files), len(files) // step, replace=False)
    return [files[number] for number in sorted(chosen)]


def _column_named(option: str, refusal: str) -> str | None:
    """The column that a refusal suggests for an option."""
    found = re.search(rf"""{option} ('[^']*'|"[^"]*"|[^\s'"]*[^\s'",;.])""", refusal)
    return shlex.split(found[1])[0] if found else None


# Logs of events


def _events(trial: _Trial, refusal: str) -> _Guess | None:
    """A table is a log if it has a column of dates, or of numbers that is headed like a time."""
    stated, width = trial.options.get("time_column"), trial.options.get("every")
    if stated and width:
        return None
    named = _column_named("--time-column", refusal) or _column_named("--graph-column", refusal)
    if stated:
        columns = [str(stated)]
    elif width or named or "--format multiplex" in refusal:
        columns = [str(number) for number in range(1, _COLUMNS_TRIED + 1)]
    else:
        return None

    # Only dates have months.
    by_month = {}
    for column in [named, *columns] if named and not (stated or width) else columns:
        if graphs := trial.attempt(time_column=column, every=_WIDTHS_OF_DATES[0]):
            by_month[column] = graphs
            if column == named:
                break
    if len(by_month) == 1:
        column, graphs = by_month.popitem()
        widths = ("1y",) if len(graphs) > _MOST_MONTHS else _WIDTHS_OF_DATES
    elif stated or (named and is_of_times(named) and not by_month):
        column, widths = str(stated or named), _WIDTHS_OF_NUMBERS
    else:
        return None

    log = trial.with_options(**dict.fromkeys(_OF_TABLES), time_column=column)
    width, graphs = _binned(log, [width] if width else widths)
    reason = f"Taken as a log of events, with the time in column {column} and bins of {width}."
    for line in json.loads(graphs.attrs["account"]):
        if "--weight-column" in line:
            raise InputError(f"{reason} {line}.")
    return _Guess({"time_column": column, "every": width}, reason)


def _binned(log: _Trial, widths: Sequence[str]) -> tuple[str, Graphs]:
    """By days, if they have edges enough: wider bins hide the week's cycle and the holidays.

    Otherwise by the first width that fills enough bins, or beyond which only empty ones are added.
    """
    binned_by = cache(lambda width: log.with_options(every=width).graphs())
    if "1d" in widths:
        days = binned_by("1d")
        n_filled, n_edges = days.passes(keep=False)(_filled)
        if _ENOUGH_BINS <= n_filled <= _MOST_DAYS and n_edges >= n_filled * days.n_vertices:
            return "1d", days
    best, most_filled = None, 0
    for width in widths:
        graphs = binned_by(width)
        n_filled = graphs.passes(keep=False)(_filled).n_graphs
        if best is None or n_filled > most_filled:
            best, most_filled = (width, graphs), n_filled
        elif len(graphs) > 2:  # a short log may straddle two bins of any width
            break
        if n_filled >= _ENOUGH_BINS:
            break
    assert best
    return best


class _Filled(NamedTuple):
    n_graphs: int  # that have an edge
    n_edges: int


def _filled(block: Block) -> _Filled:
    n_edges = block.sum_by_graph(block.weights != 0)
    return _Filled(int(np.count_nonzero(n_edges)), int(n_edges.sum()))


# Layers and directions


def _layers(trial: _Trial, refusal: str) -> _Guess | None:
    """A column names layers if it has far fewer values than there are vertices."""
    if trial.options.keys() & {"format", "graph_column", "every", "timeseries"}:
        return None
    # Repeats and directions are questions of their own, which come next.
    lenient = {"directed": True, "repeats": "sum", "symmetrize": None}
    column = _column_named("--graph-column", refusal)
    if "--format multiplex" in refusal:
        options = {"format": "multiplex"}
    elif column and not (column.isdecimal() and trial.attempt(weight_column=column, **lenient)):
        options = {"graph_column": column}  # it has a heading, or words, and so is no weight
    else:
        return None
    graphs = trial.attempt(**options, **lenient)
    if graphs is None or len(trial.files()) > 1 or not 1 < len(graphs) <= graphs.n_vertices / 2:
        return None
    return _Guess(options, f"Taken as a table of {len(graphs):,} graphs, or layers.")


def _directions(trial: _Trial, refusal: str) -> _Guess | None:
    """Keeping them loses nothing."""
    if "Add --directed" not in refusal or trial.options.keys() & {"directed", "symmetrize"}:
        return None
    reason = "Taken as directed, since the two directions differ. `symmetrize` would merge them."
    return _Guess({"directed": True}, reason)


def _table_of_vertices(trial: _Trial, table: str) -> _Guess | None:
    """Beside one file of edges, a table that names none of the graphs may name their vertices."""
    other = trial.with_options(covariates=None, vertices=table)
    with suppress(InputError):
        if "vertices" not in trial.options and len(other.files()) == 1:
            other.graphs()
            return _Guess({"covariates": None, "vertices": table}, f"{table} lists the vertices.")
    return None


# Time series


def _signals(trial: _Trial, refusal: str) -> _Guess | None:
    """Rectangles of numbers may also be lists of edges, or bipartite graphs."""
    if "--timeseries" not in refusal or trial.options.keys() & {"timeseries", "bipartite"}:
        return None
    try:
        files = trial.with_options(timeseries=True).files()
    except InputError:
        return None
    # The files that pipelines name as time series are not read as anything else.
    is_named_so = refusal.startswith("There are no graph files")
    if not (is_named_so or _are_signals(trial, files)):
        return None
    return _Guess({"timeseries": True}, "Taken as time series, which become correlation matrices.")


def _are_signals(trial: _Trial, files: list[str]) -> bool:
    """Signals are fractions throughout, where edges have whole numbers and graphs have zeros.

    A bipartite graph's weights may be so too. But such graphs have one shape, are not smooth along
    an axis, and have negative weights only if they are correlations.
    """
    scans = [_rectangle(trial, file) for file in dict.fromkeys([files[0], files[-1]])]
    if any(scan is None or np.mean(scan % 1 > 0) < 0.8 for scan in scans):
        return False
    scan = scans[0]
    assert scan is not None
    if np.nanmin(scan) < -1 or max(_smoothness(scan), _smoothness(scan.T)) > _SMOOTH:
        return True
    graphs = trial.attempt(timeseries=True)
    return graphs is not None and graphs.covariates["n_volumes"].nunique() > 1


def _time_axis(trial: _Trial, refusal: str) -> _Guess | None:
    """Of scans that all have one shape: the longer axis, if more than its length speaks for it."""
    if "--time-axis rows" not in refusal or "time_axis" in trial.options:
        return None
    scan = _rectangle(trial, trial.files()[0])
    if scan is None:
        return None
    axis = "rows" if len(scan) >= len(scan.T) else "columns"
    signals = scan if axis == "rows" else scan.T
    n_volumes, n_regions = signals.shape
    is_smoother = _smoothness(signals) > max(_SMOOTH, _smoothness(signals.T) + _SMOOTHER_BY)
    if not (is_smoother or n_regions < _FEWEST_VOLUMES <= n_volumes):
        return None
    shape = f"{count(n_volumes, 'volume')} of {count(n_regions, 'region')}"
    return _Guess({"time_axis": axis}, f"Its {axis} are taken as time, so a scan has {shape}.")


def _rectangle(trial: _Trial, file: str) -> np.ndarray | None:
    """The first matrix in a file, whatever its shape."""
    one_file = replace(trial, sources=[file]).with_options(timeseries=None, bipartite="yes")
    graphs = one_file.attempt() or one_file.attempt(format="matrix")
    return graphs.take([0]).to_xarray().values[0].astype(float) if graphs else None


def _smoothness(signals: np.ndarray) -> float:
    """The autocorrelation of the columns from one row to the next."""
    centred = np.nan_to_num(signals - signals.mean(axis=0))
    return float(np.sum(centred[1:] * centred[:-1]) / (np.sum(centred**2) or 1))
