"""Whether the graphs of an import go together, and with those that they are appended to.

A collection records a little about its last batch, so that an append need not read its graphs.
"""

import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import ids, merging, mixtures, symmetry
from jointembed.formats.settings import ImportSettings
from jointembed.formats.survey import SurveyedFile, WeightSummary
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block

# A graph with fewer different weights may equal another by chance.
_FEWEST_DISTINCT_WEIGHTS = 10


class _Record(NamedTuple):
    name: str | None = None  # of its last file
    weights: list | None = None  # a `WeightSummary` of that
    halved: bool = False  # whether the mean has halved the one-way edges of any graph so far
    mirrored: bool = False  # whether, under that rule, it has left those of any graph whole
    last_graph: list | None = None  # of a stack without ids: its total weight and a checksum


def checked(
    files: Sequence[SurveyedFile],
    graph_ids: pd.Index,
    is_kept: np.ndarray,
    settings: ImportSettings,
    old: Graphs | None,
) -> str:
    """The record of these files, as JSON. Only the graphs in the mask `is_kept` are checked."""
    before = _record_of(old)
    of_files = {"the collection": WeightSummary(*before.weights)} if before.weights else {}
    of_graphs = dict(of_files)
    first = 0
    for file in files:
        is_stack = file.n_graphs > 1
        for part in file.parts:
            for at, summary in part.weights.items():
                if is_kept[first + at]:
                    graph = f"graph {graph_ids[first + at]} of " if is_stack else ""
                    of_graphs[graph + file.path] = summary
                    of_files[file.path] = max(summary, of_files.get(file.path, summary))
            first += len(part.graphs)
    file_of_graph = np.repeat(np.arange(len(files)), [file.n_graphs for file in files])
    files = [files[position] for position in np.unique(file_of_graph[is_kept])]
    if not settings.allow_mixed:
        mixtures.check_names([file.path for file in files], before.name)
        mixtures.check_kinds(of_graphs)
        mixtures.check_units(of_files)

    halved = [file.path for file in files if file.adjustments[symmetry.HALVED]]
    mirrored = [file.path for file in files if file.adjustments[merging.MIRRORED]]
    if settings.symmetrize != "mean" and not before.halved:
        mirrored = []
    if old and before.halved:
        halved.append(str(old.path))
    if old and before.mirrored:
        mirrored.append(str(old.path))
    if halved and mirrored and not settings.allow_mixed:
        raise InputError(
            f"--symmetrize mean halves the one-way edges of {halved[0]}, but {mirrored[0]} has a "
            "graph in one triangle or direction, which is mirrored at full weight. To treat all "
            "graphs alike, import them with --symmetrize max or sum. If that graph is undirected, "
            "add --allow-mixed."
        )

    last_graph = None
    if isinstance(graph_ids, pd.RangeIndex):  # one stack without ids
        if old and before.last_graph:
            _check_no_overlap(files[0], before.last_graph, old)
        spooled = files[0].parts[-1].graphs
        last_graph = _checksum(spooled.source(len(spooled) - 1, len(spooled))())
    name = ids.stem(files[-1].path)
    weights = list(of_files.popitem()[1]) if of_files else None
    record = _Record(name, weights, bool(halved), bool(mirrored), last_graph)
    return json.dumps(record._asdict())


def were_halved(old: Graphs | None) -> bool:
    return _record_of(old).halved


def _record_of(old: Graphs | None) -> _Record:
    return _Record(**json.loads(old.attrs.get("last_batch", "{}"))) if old else _Record()


def _checksum(graph: Block) -> list[float] | None:
    weights = graph.weights[np.abs(graph.weights) > 0].astype(float)
    if len(np.unique(weights[: 2**16])) < _FEWEST_DISTINCT_WEIGHTS:
        return None
    return [float(np.abs(weights).sum()), zlib.crc32(weights.tobytes())]


def _check_no_overlap(stack: SurveyedFile, last_graph: list[float], old: Graphs) -> None:
    """A copy of the last stack has its last graph, and so has one that has grown since."""
    first = 0
    for part in stack.parts:
        block = part.graphs.source(0, len(part.graphs))()
        totals = block.sum_by_graph(np.fmax(np.abs(block.weights), 0))
        for position in np.flatnonzero(np.isclose(totals, last_graph[0], rtol=1e-4, atol=0)):
            if _checksum(block.take(np.array([position]))) == last_graph:
                raise InputError(
                    f"{old.path} already has graph {first + position} of {stack.path}, as its "
                    "last. Append only the new graphs, or import them all with --overwrite."
                )
        first += len(block)
