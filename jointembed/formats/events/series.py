"""From a log to a collection with a graph for each bin, and the account of how it was read."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.english import count
from jointembed.errors import InputError, listing, warn
from jointembed.formats import (
    account,
    bipartite,
    declared,
    numbering,
    text,
    vertex_tables,
    vertices,
)
from jointembed.formats.assembly import Assembly, GraphRun, choose_sparse, fits_float32, spooling
from jointembed.formats.bins import parse_every
from jointembed.formats.collection import (
    check_kind,
    chunk_size,
    n_stored_weights,
    space_of,
    with_earlier_chunk_size,
)
from jointembed.formats.events import continuing, overlap
from jointembed.formats.events.log import Log, record, too_many
from jointembed.formats.events.tally import Tally
from jointembed.formats.limits import check_size
from jointembed.formats.settings import ImportSettings
from jointembed.formats.vertices import VertexSet
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import concatenate
from jointembed.store.location import absolute

# Events that a gap sets apart are strays if it has this many empty bins for each bin that the rest
# span. They get a warning if they are at most the first share of all events and the gap is longer
# than the first length, and a refusal by the second share and length. Larger shares and shorter
# gaps catch more mistaken dates, and more logs that are sound.
_STRAY_GAP = 10
_WARNED_SHARE, _REFUSED_SHARE = 0.25, 0.01
_WARNED_GAP, _REFUSED_GAP = 100, 1000
_FEW_EVENTS = 20  # among so few, long gaps are usual


def collect(
    log: Log,
    passed_over: list[str],
    settings: ImportSettings,
    old: Graphs | None,
    scratch: str | None,
) -> tuple[Graphs, int]:
    """The series, after that of `old` if there is one, and how many of its graphs are as before."""
    if old:
        check_kind(old, settings, log.bipartite)
    if not settings.overlap and overlap.is_possible(log):
        overlap.refuse(log)
    first, oldest = continuing.start(log, old) if old else (log.first.bin, log.first.bin)
    n_kept = max(first - oldest, 0)
    stop = max(log.last.bin + 1, oldest + len(old or ()))
    counts = log.sort.counts(first, stop)
    _check_spread(log, counts, old)
    alignment = _align(log, settings, old)
    positions = np.array([alignment.position_of[name] for name in log.vertices.numbers], np.int32)
    space = space_of(alignment.table, settings, log.bipartite)
    table = added_bins = log.bins.table(first, stop)

    runs, notes = [], log.vertices.notes()
    n_weights = 0
    narrow = True  # whether float32 holds every weight
    reopened = None  # the last of the old graphs, if events are added to them
    has_new_vertices = old is not None and space.n_vertices > old.n_vertices
    if old:
        widened = vertices.positions_of_old(old, alignment.table)
        runs.append(GraphRun(n_kept, old.source, widened))
        table = pd.concat([old.covariates.iloc[:n_kept], table])
        n_weights = n_stored_weights(old)
        narrow = old.dtype == "float32"
        if n_kept < len(old):
            parts = old.take(range(n_kept, len(old)))
            reopened = concatenate([parts.source(*span)() for span in parts.spans]).to_sparse()
            n_weights -= len(reopened.weights)
            n_added = counts[: oldest + len(old) - first].sum()
            bins = "bin" if len(reopened) == 1 else f"{len(reopened)} bins"
            notes.append(f"Events added to the last {bins}, to {old.ids[-1]}: {n_added:,}")
    tally = Tally(log, positions, space)
    with spooling(scratch) as spool:
        for block in tally.blocks(first, stop, reopened, oldest + n_kept):
            n_weights += block.weights.size
            if fits_float32(block.weights):
                block = block.astype(np.float32)
            else:
                narrow = False
            runs.append(GraphRun(len(block), spool(block).source))
    n_events = log.n_events - tally.n_copies
    if n_repeated := log.n_known + tally.n_copies:
        notes.append(f"Events left out, as the logs overlap: {n_repeated:,}")
    lines = _account(log, n_events, added_bins, counts, old) + notes + alignment.notes
    lines += account.passed_over(log.empty_files + passed_over)

    settings = with_earlier_chunk_size(settings, old)
    storage = settings.storage
    # New vertices make a dense collection choose again: every chunk is written anew, and logs thin
    # out as they gain vertices.
    if old and storage == "auto" and (old.sparse or not has_new_vertices):
        storage = old.attrs["storage"]
    sparse = choose_sparse(storage, len(table), space, n_weights)
    n_edges = n_weights if sparse else None
    graphs = Graphs(
        source=Assembly([run for run in runs if run.n_graphs], space, sparse),
        space=space,
        covariates=table,
        vertices=alignment.table,
        chunk_size=chunk_size(settings, old, len(table), space, n_edges),
        n_edges=n_edges,
        dtype="float32" if narrow else "float64",
        attrs={
            "settings": settings.model_dump_json(),
            "every": log.bins.every,
            "events": json.dumps(continuing.recorded(log, old, n_events)),
        },
    )
    _, share = continuing.covered_shares(graphs)
    if share < continuing.FILLED:
        lines.append(
            f"The last bin may be partly filled: its events end {share:.0%} of the way through it. "
            "If it is thin, forecasts leave it out"
        )
    graphs.attrs["account"] = json.dumps(lines)
    return graphs, n_kept


def _check_spread(log: Log, counts: np.ndarray, old: Graphs | None) -> None:
    """Bins that show a stray date, or that the times are not in the unit that was assumed."""
    assumed = not (old or log.reading.dated or log.options.time_unit)
    if assumed and len(counts) == 1 and parse_every(str(log.options.every))[1]:
        raise InputError(
            f"Taken as seconds, the times {log.first.cell} to {log.last.cell} lie in one bin. "
            "Give --every as a number in their own unit; or if they are seconds, as "
            f"{log.bins.every}."
        )
    before = record(old)["n_events"] if old else 0
    counts = np.concatenate([[before] if old else [], counts])
    filled = np.flatnonzero(counts)
    if log.options.max_bins or len(filled) < 2:
        return
    gaps, until = np.diff(filled) - 1, np.cumsum(counts[filled])[:-1]
    total, size = counts.sum(), len(counts) + len(old or ())
    late = (total - until <= until) | bool(old)
    beyond = np.where(late, total - until, until)  # the events that each gap sets apart
    few = beyond <= max(1, _REFUSED_SHARE * total)
    widest = (gaps == gaps.max()) & (beyond <= _WARNED_SHARE * total)
    for suspect in (few, widest):
        apart = np.where(suspect, gaps, 0)
        gap, at = apart.sum(), apart.argmax()
        if gap > max(_WARNED_GAP, _STRAY_GAP * (size - gap)):
            stray = log.last if late[at] else log.first
            if few[at] and gap > _REFUSED_GAP * (10 if total < _FEW_EVENTS else 1):
                raise too_many(stray, size - 1 if old else size, log.bins)
            warn(f"{stray} is far from the others, and leaves {gap:,} bins empty. A mistake?")
            return


def _align(log: Log, settings: ImportSettings, old: Graphs | None) -> vertices.Alignment:
    """Vertices that are new follow the old ones, whose graphs then stay as they are stored."""
    if log.bipartite:
        used = tuple(sorted(log.vertices.numbers, key=text.natural_key))
        vertex_set = VertexSet(len(used), used, complete=False, n_left=sides.count_left(used))
        return bipartite.align({vertex_set: log.first.path}, settings, old)
    known = [] if old is None else old.vertices.index.astype(str).tolist()
    names = tuple(
        log.vertices.numbers
        if settings.vertices
        else dict.fromkeys([*known, *log.vertices.numbers])
    )
    origins = {VertexSet(len(names), names, False): log.first.path}
    if settings.match_vertices != "exact" and (old or len(log.files) > 1):
        numbering.check_first_numbers(origins, _names_by_file(log, known))
    if settings.vertices:
        table = vertex_tables.read(absolute(settings.vertices), set(names))
        alignment = declared.align(
            origins, table, settings.vertices, settings.drop_unlisted, settings.match_vertices
        )
    elif old and len(names) == len(known):
        return vertices.Alignment(old.vertices, {name: at for at, name in enumerate(known)})
    else:
        alignment = vertices.inferred(origins, settings.match_vertices)
    if not old:
        return alignment
    listed = alignment.table.index.astype(str)
    new = ~listed.isin(known)
    table = pd.concat([old.vertices, alignment.table[new]]) if new.any() else old.vertices
    table = table.set_axis(vertices.name_index([*known, *listed[new]]))
    check_size(1, len(table), dense=False)
    moved = np.append(table.index.astype(str).get_indexer(listed), -1)
    position = {name: int(moved[at]) for name, at in alignment.position_of.items()}
    notes = [f"New vertices: {new.sum():,} ({listing(listed[new], 5)})"] if new.any() else []
    return vertices.Alignment(table, position, notes)


def _names_by_file(log: Log, known: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Those of the vertices. The `known` ones are those of a stored series."""
    names = list(log.vertices.numbers)
    if known:
        yield "the collection", known
    for file in log.files:
        yield file.path, [names[at] for at in file.vertices.tolist()]


def _account(
    log: Log, n_events: int, table: pd.DataFrame, counts: np.ndarray, old: Graphs | None
) -> list[str]:
    times = f"Times read as {' or '.join(map(str, log.readings))}"
    if log.reading.dated:
        times += f", and binned {f'in {log.zone}' if log.reading.zoned else 'as written'}"
    elif parse_every(str(log.options.every))[1]:
        times += ", and taken as seconds"
    both = (
        "from source to target"
        if log.options.directed or log.bipartite
        else "both ways (--directed keeps them apart)"
    )
    return [
        f"{'Appended' if old else 'Imported'} {count(n_events, 'event')} from "
        f"{count(len(log.files), 'file')}",
        *(
            f"{note} ({count(number, 'file')})"
            for note, number in log.notes.most_common(account.MOST_NOTES)
        ),
        times,
        f"Bins of {log.bins.every}: {len(table):,}, the first at {table.index[0]} and the last at "
        f"{table.index[-1]}; {(counts == 0).sum():,} empty",
        f"Weights are {'sums' if log.weighted else 'counts'} of the events {both}",
    ]
