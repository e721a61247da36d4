"""`import`, and `simulate` with one function for each model."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed.analyses.request import LARGE_BYTES, Request, S, takes
from jointembed.analyses.selection import matching
from jointembed.errors import ConflictError, InputError, listing
from jointembed.formats import batches
from jointembed.formats.collection import check_kind, collect
from jointembed.formats.events import series
from jointembed.formats.events.log import Log, reading
from jointembed.formats.settings import ImportOptions, ImportSettings
from jointembed.formats.settling import settled_files
from jointembed.formats.sources import find_files
from jointembed.formats.survey import SurveyedFile
from jointembed.graphs import Graphs
from jointembed.runner import Runner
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

# Parsing this much takes longer than starting worker processes, and each file counts for some
# bytes too. Lower values start workers sooner, which slows small imports.
_LARGE_IMPORT_BYTES = 2**27
_BYTES_PER_FILE = 2**16
# An append fails only after this many others have each overtaken it.
_MOST_ATTEMPTS = 50


class _CollectionRequest(Request[S]):
    """A call whose output is a collection, and not a result."""

    def check_output(self, output: str) -> None:
        if output.lower().endswith((".csv", ".nc")):
            raise InputError("A collection is stored as Zarr. Name the output like graphs.zarr.")
        if getattr(self.settings, "append", False):
            check_writable(output)
        else:
            check_output(output, self.overwrite, collection=True)


class _StoredCollection(NamedTuple):
    graphs: Graphs
    root: Root  # the state in which it was opened


class _Extended(NamedTuple):
    graphs: Graphs  # any old ones, and then the new
    n_unchanged: int  # how many of the first are as they are stored


@takes(ImportOptions)
def import_graphs(
    source: str | os.PathLike | Iterable[str | os.PathLike], **options: Any
) -> Graphs:
    """Read graph files into a collection, or with `timeseries` make correlation matrices.

    Parameters
    ----------
    source
        A file, a folder, an archive or a glob, or a list of them. Each file's format is told from
        its content.

    Returns
    -------
    Graphs
        With an `output`, the collection that was streamed to it. Without one, the graphs are held
        in memory. `info` tells how the files were read.

    Examples
    --------
    >>> np.save("stack.npy", np.ones((3, 4, 4)))
    >>> je.import_graphs("stack.npy", output="graphs.zarr")
    <Graphs: 3 dense graphs on 4 vertices>
    """
    request = _CollectionRequest(ImportSettings, {"source": source, **options})
    settings, output = request.settings, request.output
    if settings.append and (not output or request.overwrite):
        raise InputError("--append adds to the collection at --output, without --overwrite.")
    stored = _open_if_present(output) if output and settings.append else None
    if stored:  # before a file is refused for a reason that this would explain
        check_kind(stored.graphs, settings)
    paths, passed_over = _find_inputs(request)

    with ExitStack() as resources:
        scratch = resources.enter_context(scratch_beside(output)) if output else None
        large = _is_large(paths, settings)
        runner = resources.enter_context(
            request.runner(paths[0], paths[-1], large=large, writes=True)
        )
        parsed: Log | list[SurveyedFile]
        old = stored.graphs if stored else None
        if settings.every:
            parsed = resources.enter_context(reading(paths, settings, old))
        else:
            parsed = settled_files(paths, settings, runner, scratch, batches.were_halved(old))

        extend = partial(_extend, request, parsed, passed_over, scratch)
        if not output:
            return extend(None).graphs
        if settings.append:
            return _append(extend, output, stored, runner)
        return write_collection(extend(None).graphs.on(runner), output, request.overwrite)


@takes(MregSettings)
def simulate_mreg(**options: Any) -> Graphs:
    """Binary graphs, or counts, from the model that Joint Embedding fits, with the truth kept.

    In graph i, the pair (s, t) has the expected weight Σ_k λ_ik h_k[s] h_k[t], for shared
    components h_k and the graph's own loadings λ_ik.

    Returns
    -------
    Graphs
        Its `truth` holds `true_components` and `true_loadings`, and if it is directed
        `true_target_components`. The covariate `trait` is the first loading plus noise. Without an
        `output`, the collection is lazy and draws its graphs when they are read.

    Examples
    --------
    >>> je.simulate_mreg(graphs=6, vertices=20, n_components=2).truth["true_loadings"].shape
    (6, 2)
    """
    request = _CollectionRequest(MregSettings, options)
    return _written_if_asked(request, mreg(request.settings))


@takes(SbmSettings)
def simulate_sbm(**options: Any) -> Graphs:
    """Binary graphs from a stochastic block model with equal, disjoint blocks.

    Returns
    -------
    Graphs
        The vertex table has each vertex's `block`, and `truth` holds `true_group` and
        `true_probabilities`. Without an `output`, the collection is lazy.

    Examples
    --------
    >>> je.simulate_sbm(graphs=2, vertices=6, blocks=2).vertices["block"].nunique()
    2
    """
    request = _CollectionRequest(SbmSettings, options)
    return _written_if_asked(request, sbm(request.settings))


@takes(OverlappingSbmSettings)
def simulate_overlapping_sbm(**options: Any) -> Graphs:
    """Binary graphs whose vertices have a primary and a secondary block.

    The first half of each block also belongs to the previous block, and the rest to the next.

    Returns
    -------
    Graphs
        The vertex table has each vertex's `block` and `secondary_block`, and `truth` holds
        `true_group` and `true_probabilities`. Without an `output`, the collection is lazy.

    Examples
    --------
    >>> len(je.simulate_overlapping_sbm(graphs=2, vertices=30, blocks=3))
    2
    """
    request = _CollectionRequest(OverlappingSbmSettings, options)
    return _written_if_asked(request, overlapping_sbm(request.settings))


def _find_inputs(request: Request[ImportSettings]) -> tuple[list[str], list[str]]:
    """The graph files to read, and the files that are passed over."""
    for table in request.tables:
        if not os.path.isfile(table):
            raise InputError(f"The table {table} does not exist.")
    settings = request.settings
    paths, passed_over = find_files(settings.source, request.tables, settings)
    if request.output:
        # Only a Zarr array can hold the output, and a store that holds files is refused anyway.
        check_apart(request.output, filter(os.path.isdir, paths))
    return paths, passed_over


def _is_large(paths: list[str], settings: ImportSettings) -> bool:
    """Whether worker processes repay their start. They share out files, and never a log."""
    if len(paths) == 1 or settings.every:
        return False
    n_bytes = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
    return n_bytes + _BYTES_PER_FILE * len(paths) > _LARGE_IMPORT_BYTES


def _extend(
    request: Request[ImportSettings],
    parsed: Log | list[SurveyedFile],
    passed_over: list[str],
    scratch: str | None,
    old: Graphs | None,
) -> _Extended:
    """The lazy collection of the `parsed` graphs, after those of `old` if there are any."""
    settings = request.settings
    if isinstance(parsed, Log):
        graphs, n_unchanged = series.collect(parsed, passed_over, settings, old, scratch)
    else:
        choose = partial(matching, where=settings.where)
        graphs = collect(parsed, passed_over, settings, old, request.table, choose)
        n_unchanged = len(old) if old else 0
    if settings.where:
        graphs = _narrowed(graphs, settings.where, n_unchanged)
    earlier_tables = json.loads(old.attrs.get("tables", "[]")) if old else []
    tables = list(dict.fromkeys(earlier_tables + request.tables))
    graphs = replace(graphs, attrs=graphs.attrs | {"tables": json.dumps(tables)})
    return _Extended(graphs, n_unchanged)


def _narrowed(graphs: Graphs, where: tuple[str, ...], n_old: int) -> Graphs:
    """The new graphs that meet the conditions, after the first `n_old`, which all stay."""
    mask = matching(graphs.covariates.iloc[n_old:], where)
    kept = graphs.take(np.append(np.ones(n_old, bool), mask))
    account = [*json.loads(graphs.attrs["account"]), f"Kept {mask.sum():,} with {listing(where)}"]
    attrs = kept.attrs | {"account": json.dumps(account)}
    return replace(kept, attrs=attrs, chunk_size=min(kept.chunk_size, len(kept)))


def _open_if_present(output: str) -> _StoredCollection | None:
    return _StoredCollection(*open_with_root(output)) if is_present(output) else None


def _append(
    extend: Callable[[Graphs | None], _Extended],
    output: str,
    stored: _StoredCollection | None,
    runner: Runner,
) -> Graphs:
    """If another process writes first, the new graphs are checked again, and follow its own."""
    for _ in range(_MOST_ATTEMPTS - 1):
        try:
            return _append_once(extend, output, stored, runner)
        except ConflictError:
            pass
        except InputError:
            made_meanwhile = stored is None and recover(output)
            if not made_meanwhile:
                raise
        stored = _open_if_present(output)
    return _append_once(extend, output, stored, runner)


def _append_once(
    extend: Callable[[Graphs | None], _Extended],
    output: str,
    stored: _StoredCollection | None,
    runner: Runner,
) -> Graphs:
    if stored is None:
        return write_collection(extend(None).graphs.on(runner), output, overwrite=False)
    graphs, n_unchanged = extend(stored.graphs)
    return append_collection(graphs.on(runner), n_unchanged, stored.graphs, stored.root)


def _written_if_asked(request: Request, graphs: Graphs) -> Graphs:
    """Write a new collection if an output was asked for; else it stays lazy."""
    if not request.output:
        return graphs
    with request.runner(large=graphs.nbytes > LARGE_BYTES, writes=True) as runner:
        return write_collection(graphs.on(runner), request.output, request.overwrite)
