"""`import`, and `simulate` with one function for each model."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from jointembed.analyses.request import LARGE_BYTES, Request, S, takes
from jointembed.analyses.selection import matching
from jointembed.errors import ConflictError, InputError, listing
from jointembed.formats.collection import check_kind, collect
from jointembed.formats.events import series
from jointembed.formats.events.log import reading
from jointembed.formats.settings import ImportOptions, ImportSettings
from jointembed.formats.sources import find_files
from jointembed.formats.survey import survey, total_bytes
from jointembed.graphs import Graphs
from jointembed.simulate.mreg import mreg
from jointembed.simulate.sbm import overlapping_sbm, sbm
from jointembed.simulate.settings import MregSettings, OverlappingSbmSettings, SbmSettings
from jointembed.store.append import append_collection
from jointembed.store.atomic import (
    check_output,
    check_writable,
    is_present,
    recover,
    scratch_beside,
)
from jointembed.store.collections import open_with_root, write_collection
from jointembed.store.inputs import check_apart
from jointembed.store.root import Root

# Parsing this much takes longer than starting worker processes. A file counts for some too.
_LARGE_FILE_BYTES = 2**27
_BYTES_PER_FILE = 2**16
# An append fails only after this many others have each overtaken it.
_MOST_ATTEMPTS = 50


class _CollectionRequest(Request[S]):
    def check_output(self, output: str) -> None:
        if output.lower().endswith((".csv", ".nc")):
            raise InputError("A collection is stored as Zarr. Name the output like graphs.zarr.")
        if getattr(self.settings, "append", False):
            check_writable(output)
        else:
            check_output(output, self.overwrite, collection=True)


@takes(ImportOptions)
def import_graphs(
    source: str | os.PathLike | Iterable[str | os.PathLike], **options: Any
) -> Graphs:
    """Read graph files into a collection. `source` is a file, a folder or a glob, or several.

    With an `output` the graphs are streamed to it; without one they are held in memory.

    >>> np.save("stack.npy", np.ones((3, 4, 4)))
    >>> je.import_graphs("stack.npy", output="graphs.zarr")
    <Graphs: 3 dense graphs on 4 vertices>
    """
    request = _CollectionRequest(ImportSettings, {"source": source, **options})
    settings, output = request.settings, request.output
    if settings.append and (not output or request.overwrite):
        raise InputError("--append adds to the collection at --output, without --overwrite.")
    found = _existing(output) if output and settings.append else None
    if found:  # before a file is refused for a reason that this would explain
        check_kind(found[0], settings)
    for table in request.tables:
        if not os.path.isfile(table):
            raise InputError(f"The table {table} does not exist.")
    paths, passed_over = find_files(settings.source, request.tables, logs=bool(settings.every))
    if output:  # only a Zarr array can hold the output, and a store that holds files is refused
        check_apart(output, filter(os.path.isdir, paths))
    large = len(paths) > 1 and total_bytes(paths) + _BYTES_PER_FILE * len(paths) > _LARGE_FILE_BYTES
    large &= not settings.every  # a log is read here, in one pass
    with (
        scratch_beside(output) if output else nullcontext() as scratch,
        request.runner(paths[0], paths[-1], large=large, writes=True) as runner,
        reading(paths, settings, found[0] if found else None)
        if settings.every
        else nullcontext() as log,
    ):
        files = [] if log else survey(paths, settings, runner, scratch)

        def after(old: Graphs | None) -> tuple[Graphs, int]:
            """The whole collection, and how many of the old graphs are as they were."""
            if log:
                graphs, n_kept = series.collect(log, passed_over, settings, old, scratch)
            else:
                graphs = collect(files, passed_over, settings, old, request.table)
                n_kept = len(old) if old else 0
            if settings.where:
                graphs = _narrowed(graphs, settings.where, n_kept)
            earlier = json.loads(old.attrs.get("tables", "[]")) if old else []
            tables = json.dumps(list(dict.fromkeys(earlier + request.tables)))
            graphs = replace(graphs, attrs=graphs.attrs | {"tables": tables})
            return graphs.on(runner) if output else graphs, n_kept

        if output and settings.append:
            return _append(after, output, found)
        graphs, _ = after(None)
        return write_collection(graphs, output, request.overwrite) if output else graphs


@takes(MregSettings)
def simulate_mreg(**options: Any) -> Graphs:
    """Binary graphs, or counts, from the model that Joint Embedding fits, with the truth kept.

    Without an `output`, the collection is lazy and draws its graphs when they are read.

    >>> je.simulate_mreg(graphs=6, vertices=20, n_components=2).truth["true_loadings"].shape
    (6, 2)
    """
    request = _CollectionRequest(MregSettings, options)
    return _stored(request, mreg(request.settings))


@takes(SbmSettings)
def simulate_sbm(**options: Any) -> Graphs:
    """Binary graphs with equal, disjoint blocks. Blocks and true probabilities are kept.

    >>> je.simulate_sbm(graphs=2, vertices=6, blocks=2).vertices["block"].nunique()
    2
    """
    request = _CollectionRequest(SbmSettings, options)
    return _stored(request, sbm(request.settings))


@takes(OverlappingSbmSettings)
def simulate_overlapping_sbm(**options: Any) -> Graphs:
    """Binary graphs whose vertices have a primary and a secondary block, with the truth kept.

    >>> len(je.simulate_overlapping_sbm(graphs=2, vertices=30, blocks=3))
    2
    """
    request = _CollectionRequest(OverlappingSbmSettings, options)
    return _stored(request, overlapping_sbm(request.settings))


def _existing(output: str) -> tuple[Graphs, Root] | None:
    return open_with_root(output) if is_present(output) else None


def _append(
    after: Callable[[Graphs | None], tuple[Graphs, int]],
    output: str,
    found: tuple[Graphs, Root] | None,
) -> Graphs:
    """If another process writes first, the batch is checked against its result, and follows."""
    for attempts_left in reversed(range(_MOST_ATTEMPTS)):
        try:
            if found:
                return append_collection(*after(found[0]), *found)
            return write_collection(after(None)[0], output, overwrite=False)
        except (ConflictError, InputError) as error:
            made_meanwhile = not found and recover(output)
            if not (attempts_left and (isinstance(error, ConflictError) or made_meanwhile)):
                raise
        found = _existing(output)
    raise AssertionError


def _narrowed(graphs: Graphs, where: tuple[str, ...], n_old: int) -> Graphs:
    """The first `n_old` graphs were there before, and all stay."""
    marks = matching(graphs.covariates.iloc[n_old:], where)
    account = [*json.loads(graphs.attrs["account"]), f"Kept {marks.sum():,} with {listing(where)}"]
    kept = graphs.take(np.append(np.ones(n_old, bool), marks))
    attrs = kept.attrs | {"account": json.dumps(account)}
    return replace(kept, attrs=attrs, chunk_size=min(kept.chunk_size, len(kept)))


def _stored(request: Request, graphs: Graphs) -> Graphs:
    """Write a new collection if an output was asked for; else it stays lazy."""
    if not request.output:
        return graphs
    with request.runner(large=graphs.nbytes > LARGE_BYTES, writes=True) as runner:
        return write_collection(graphs.on(runner), request.output, request.overwrite)
