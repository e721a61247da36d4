"""`import`."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from jointembed.api.request import Request, takes
from jointembed.errors import InputError
from jointembed.formats.collection import collect
from jointembed.formats.sources import find_files
from jointembed.formats.survey import survey, total_bytes
from jointembed.graphs import Graphs
from jointembed.settings.importing import ImportOptions, ImportSettings
from jointembed.store.collections import open_collection, write_collection
from jointembed.store.location import absolute, exists
from jointembed.store.scratch import scratch_beside

Path = str | os.PathLike

# Parsing this much takes longer than starting worker processes. A file counts for some too.
_LARGE_BYTES = 2**27
_BYTES_PER_FILE = 2**16


@takes(ImportOptions)
def import_graphs(source: Path | Iterable[Path], **options: Any) -> Graphs:
    """Read graph files into a collection. `source` is a file, a folder or a glob, or several.

    With an `output` the graphs are streamed to it; without one they are held in memory.
    """
    request = Request(ImportSettings, {"source": source, **options}, bool(options.get("append")))
    settings, output = request.settings, request.output
    if settings.append and (not output or options.get("overwrite")):
        raise InputError("--append adds to the collection at --output, without --overwrite.")
    if output and output.lower().endswith((".csv", ".nc")):
        raise InputError("A collection is stored as Zarr. Name the output like graphs.zarr.")
    old = open_collection(output) if output and settings.append and exists(output) else None
    tables = [absolute(path) for path in (settings.covariates, settings.vertices) if path]
    for table in tables:
        if not os.path.isfile(table):
            raise InputError(f"The table {table} does not exist.")
    paths, passed_over = find_files(settings.source, tables)
    large = len(paths) > 1 and total_bytes(paths) + _BYTES_PER_FILE * len(paths) > _LARGE_BYTES
    with (
        scratch_beside(output) if output else nullcontext() as scratch,
        request.runner(paths[0], paths[-1], large=large, writes=True) as runner,
    ):
        graphs = collect(survey(paths, settings, runner, scratch), passed_over, settings, old)
        if not output:
            return graphs
        replaces = old is not None if settings.append else request.overwrite
        return write_collection(graphs.on(runner), output, replaces, replacing=old)
