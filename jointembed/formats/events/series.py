"""From a log to a collection with a graph for each bin, and the account of how it was read."""

import json
import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.english import count
from jointembed.errors import InputError, listing, warn
from jointembed.formats import account, bipartite, text, vertex_tables, vertices
from jointembed.formats.assembly import Assembly, GraphRun, choose_sparse, fits_float32, spooling
from jointembed.formats.bins import parse_every
from jointembed.formats.collection import (
    check_kind,
    chunk_size,
    n_stored_weights,
    space_of,
    with_earlier_chunk_size,
)
from jointembed.formats.events import continuing
from jointembed.formats.events.log import Log, record, too_many
from jointembed.formats.limits import check_size
from jointembed.formats.settings import ImportSettings
from jointembed.formats.vertices import VertexSet
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, concatenate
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
    first, n_kept = continuing.start(log, old) if old else (log.first.bin, 0)
    stop = log.last.bin + 1
    counts = log.tally.counts(first, stop)
    _check_spread(log, counts, old)
    alignment = _align(log, settings, old)
    positions = np.array([alignment.position_of[name] for name in log.names.codes], np.int32)
    space = space_of(alignment.table, settings, log.bipartite)
    table = log.bins.table(first, stop)
    lines = _account(log, table, counts, old)

    runs = []
    n_weights = 0
    narrow = True  # whether float32 holds every weight
    reopened = None  # the last of the old graphs, if events are added to it
    has_new_vertices = old is not None and space.n_vertices > old.n_vertices
    if old:
        widened = vertices.positions_of_old(old, alignment.table)
        runs.append(GraphRun(n_kept, old.source, widened))
        table = pd.concat([old.covariates.iloc[:n_kept], table])
        n_weights = n_stored_weights(old)
        narrow = old.dtype == "float32"
        if n_kept < len(old):
            reopened = replace(old.source(n_kept, len(old))().to_sparse(), space=space)
            n_weights -= len(reopened.weights)
            lines.append(f"Events added to the last bin, {old.ids[-1]}: {counts[0]:,}")
    with spooling(scratch) as spool:
        block: Block
        for block in log.tally.blocks(first, stop, positions, space):
            if reopened is not None:
                block = _added(reopened, block)
                reopened = None
            n_weights += block.weights.size
            if fits_float32(block.weights):
                block = block.astype(np.float32)
            else:
                narrow = False
            runs.append(GraphRun(len(block), spool(block).source))
    unread = [file.path for file in log.files if not file.last]
    lines += [*alignment.notes, *account.passed_over(unread + passed_over)]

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
            "events": json.dumps(continuing.recorded(log, old)),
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
        used = tuple(sorted(log.names.codes, key=text.natural_key))
        vertex_set = VertexSet(len(used), used, complete=False, n_left=sides.count_left(used))
        return bipartite.align({vertex_set: log.first.path}, {}, settings, old)
    known = [] if old is None else old.vertices.index.astype(str).tolist()
    names = tuple(
        log.names.codes if settings.vertices else dict.fromkeys([*known, *log.names.codes])
    )
    origins = {VertexSet(len(names), names, False): log.first.path}
    if settings.vertices:
        table = vertex_tables.read(absolute(settings.vertices), set(names))
        alignment = vertex_tables.declared(
            origins, table, settings.vertices, settings.drop_unlisted
        )
    elif old and len(names) == len(known):
        return vertices.Alignment(old.vertices, {name: at for at, name in enumerate(known)})
    else:
        alignment = vertices.inferred(origins, Counter(origins.keys()))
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


def _account(log: Log, table: pd.DataFrame, counts: np.ndarray, old: Graphs | None) -> list[str]:
    files = [file for file in log.files if file.last]
    twins = {tuple(file.mark): file.path for file in files}
    warnings = list(log.warnings)
    if copy := next((file for file in files if twins[tuple(file.mark)] != file.path), None):
        both = " and ".join(map(os.path.basename, (copy.path, twins[tuple(copy.mark)])))
        warnings.append(
            f"{both} end with the same events. If one is a copy, leave it out: both are counted"
        )
    labels = map(sides.label_of, log.names.codes) if log.bipartite else log.names.codes
    if placeholders := [label for label in labels if text.is_missing(label) or label == r"\N"]:
        warnings.append(
            f"'{placeholders[0]}' is read as the name of a vertex. If it marks a missing source or "
            "target, remove those lines"
        )
    for warning in warnings:
        warn(f"{warning}.")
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
        f"{'Appended' if old else 'Imported'} {count(log.n_events, 'event')} from "
        f"{count(len(files), 'file')}",
        *(
            f"{note} ({count(number, 'file')})"
            for note, number in log.notes.most_common(account.MOST_NOTES)
        ),
        times,
        f"Bins of {log.bins.every}: {len(table):,}, the first at {table.index[0]} and the last at "
        f"{table.index[-1]}; {(counts == 0).sum():,} empty",
        f"Weights are {'sums' if log.weighted else 'counts'} of the events {both}",
        *warnings,
    ]
