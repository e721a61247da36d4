"""From a log to a collection with a graph for each bin, and the account of how it was read."""

import json
import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats import account, text, vertex_tables, vertices
from jointembed.formats.assembly import Assembly, Run, is_sparse, spooling
from jointembed.formats.collection import check_kind, chunk_size, with_chunk_size
from jointembed.formats.events import continuing
from jointembed.formats.events.bins import parse_every
from jointembed.formats.events.log import Log, record, too_many
from jointembed.formats.events.times import on_clock
from jointembed.formats.parts import check_size
from jointembed.formats.settings import ImportSettings
from jointembed.formats.survey import VertexSet, fits_float32
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, concatenate
from jointembed.graphs.space import square_space
from jointembed.store.location import absolute

# A few events are strays if they add this many empty bins for each bin that the rest span.
_STRAY_GAP = 10
_WARNED_SHARE, _REFUSED_SHARE = 0.25, 0.01  # of the events
_WARNED_GAP, _REFUSED_GAP = 100, 1000
_FEW_EVENTS = 20  # among so few, long gaps are usual
_FILLED = 0.8  # of a bin


def collect(
    log: Log,
    passed_over: list[str],
    settings: ImportSettings,
    old: Graphs | None,
    scratch: str | None,
) -> tuple[Graphs, int]:
    """The series, after that of `old` if there is one, and how many of its graphs are as before."""
    if old:
        check_kind(old, settings)
    first, n_kept = continuing.start(log, old) if old else (log.first.bin, 0)
    stop = log.last.bin + 1
    counts = log.tally.counts(first, stop)
    _check_spread(log, counts, old)
    alignment = _align(log, settings, old)
    positions = np.fromiter(map(alignment.position.__getitem__, log.names.codes), np.int32)
    n, runs = len(alignment.table), []
    entries, narrow, reopened = 0, True, None
    table = log.bins.table(first, stop)
    lines = _account(log, table, counts, old)
    if old:
        widened = np.arange(old.n_vertices) if n > old.n_vertices else None
        runs.append(Run(n_kept, old.source, widened))
        table = pd.concat([old.covariates.iloc[:n_kept], table])
        entries = sum(old.attrs[f"n_{what}"] for what in ("edges", "self_loops", "missing"))
        narrow = old.dtype == "float32"
        if n_kept < len(old):
            reopened = replace(
                old.source(n_kept, len(old))().to_sparse(), space=square_space(n, settings.directed)
            )
            entries -= len(reopened.weights)
            lines.append(f"Events added to the last bin, {old.ids[-1]}: {counts[0]:,}")
    with spooling(scratch) as spool:
        for each in log.tally.blocks(first, stop, positions, n, settings.directed):
            block = each if reopened is None else _added(reopened, each)
            entries, reopened = entries + block.weights.size, None
            if fits_float32(block.weights):
                block = block.astype(np.float32)
            else:
                narrow = False
            runs.append(Run(len(block), spool(block).source))
    unread = [file.path for file in log.files if not file.last]
    lines += [*alignment.notes, *account.passed_over([], unread + passed_over)]
    settings = with_chunk_size(settings, old)
    storage = old.attrs["storage"] if old and settings.storage == "auto" else settings.storage
    if old and settings.storage == "auto" and n > old.n_vertices and not old.sparse:
        storage = "auto"  # every chunk is written anew, and logs thin out as they gain vertices
    sparse = is_sparse(storage, len(table), n, entries, settings.directed)
    n_edges = entries if sparse else None
    graphs = Graphs(
        source=Assembly([run for run in runs if run.n_graphs], n, sparse),
        covariates=table,
        vertices=alignment.table,
        chunk_size=chunk_size(settings, old, len(table), n, n_edges),
        n_edges=n_edges,
        dtype="float32" if narrow else "float64",
        attrs={
            "settings": settings.model_dump_json(),
            "account": json.dumps(lines),
            "every": log.bins.every,
            "events": json.dumps(continuing.recorded(log, old)),
        },
        space=square_space(n, settings.directed),
    )
    return graphs, n_kept


def _added(graph: Block, block: Block) -> Block:
    """The block, with the weights of `graph` added to those of its first."""
    head, rest = block.take(np.arange(1)), block.take(np.arange(1, len(block)))
    total = concatenate([graph, head]).graph_sum().to_sparse().only_edges()
    return concatenate([total, rest])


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
    for apart in (gaps * few, gaps * (gaps == gaps.max()) * (beyond <= _WARNED_SHARE * total)):
        gap, at = apart.sum(), apart.argmax()
        if gap > max(_WARNED_GAP, _STRAY_GAP * (size - gap)):
            stray = log.last if late[at] else log.first
            if few[at] and gap > _REFUSED_GAP * (10 if total < _FEW_EVENTS else 1):
                raise too_many(stray, size - bool(old), log.bins)
            warn(f"{stray} is far from the others, and leaves {gap:,} bins empty. A mistake?")
            return


def _align(log: Log, settings: ImportSettings, old: Graphs | None) -> vertices.Alignment:
    """Vertices that are new follow the old ones, whose graphs then stay as they are stored."""
    known = [] if old is None else old.vertices.index.astype(str).tolist()
    names = tuple(
        log.names.codes if settings.vertices else dict.fromkeys([*known, *log.names.codes])
    )
    holders = {VertexSet(len(names), names, False): log.first.path}
    if settings.vertices:
        table = vertex_tables.read(absolute(settings.vertices), set(names), None, None)
        alignment = vertex_tables.declared(
            holders, table, settings.vertices, settings.drop_unlisted, None
        )
    elif old and len(names) == len(known):
        return vertices.Alignment(old.vertices, {name: at for at, name in enumerate(known)})
    else:
        alignment = vertices.inferred(holders, Counter(holders.keys()))
    if not old:
        return alignment
    listed = alignment.table.index.astype(str)
    new = ~listed.isin(known)
    table = pd.concat([old.vertices, alignment.table[new]]) if new.any() else old.vertices
    table = table.set_axis(vertices.name_index([*known, *listed[new]]))
    check_size(1, len(table), dense=False)
    moved = np.append(table.index.astype(str).get_indexer(listed), -1)
    position = {name: int(moved[at]) for name, at in alignment.position.items()}
    notes = [f"New vertices: {new.sum():,} ({listing(listed[new], 5)})"] * bool(new.any())
    return vertices.Alignment(table, position, notes)


def _account(log: Log, table: pd.DataFrame, counts: np.ndarray, old: Graphs | None) -> list[str]:
    files = [file for file in log.files if file.last]
    twins = {tuple(file.mark): file.path for file in files}
    cautions = list(log.cautions)
    if copy := next((file for file in files if twins[tuple(file.mark)] != file.path), None):
        both = " and ".join(map(os.path.basename, (copy.path, twins[tuple(copy.mark)])))
        cautions.append(
            f"{both} end with the same events. If one is a copy, leave it out: both are counted"
        )
    if marks := [name for name in log.names.codes if text.is_missing(name) or name == r"\N"]:
        cautions.append(
            f"'{marks[0]}' is read as the name of a vertex. If it marks a missing source or "
            "target, remove those lines"
        )
    for caution in cautions:
        warn(f"{caution}.")
    times = f"Times read as {' or '.join(map(str, log.readings))}"
    if log.reading.dated:
        times += f", and binned {f'in {log.zone}' if log.reading.zoned else 'as written'}"
    elif parse_every(str(log.options.every))[1]:
        times += ", and taken as seconds"
    both = (
        "from source to target"
        if log.options.directed
        else "both ways (--directed keeps them apart)"
    )
    return [
        f"{'Appended' if old else 'Imported'} {account.count(log.n_events, 'event')} from "
        f"{account.count(len(files), 'file')}",
        *(
            f"{note} ({account.count(number, 'file')})"
            for note, number in log.notes.most_common(12)
        ),
        times,
        f"Bins of {log.bins.every}: {len(table):,}, the first at {table.index[0]} and the last at "
        f"{table.index[-1]}; {(counts == 0).sum():,} empty",
        *_partly_filled(log),
        f"Weights are {'sums' if log.weighted else 'counts'} of the events {both}",
        *cautions,
    ]


def _partly_filled(log: Log) -> list[str]:
    """A log seldom stops at the end of a bin, and a short bin passes for a quiet one."""
    moments = np.array([log.first.time, log.last.time])
    first, last = map(
        log.bins.elapsed, on_clock(moments, log.zone) if log.reading.zoned else moments
    )
    if last >= _FILLED or first == last == 0:  # as for days without hours, binned by the day
        return []
    return [
        f"The last bin may be partly filled: its events end {last:.0%} of the way through it. "
        "--where can leave it out of an analysis"
    ]
