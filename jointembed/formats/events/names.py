"""A number for each vertex that a log names."""

import zlib
from itertools import islice

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError
from jointembed.formats import text
from jointembed.formats.events.columns import EventBatch

_SIDES = {"source": sides.LEFT, "target": sides.RIGHT}


class VertexCodes:
    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        self._checksums = np.zeros(0, np.uint64)  # of each name
        # For each side and type of column: the cells seen so far, and their codes. Spelling a
        # name is slow, so it is done once for the log and not once for each batch.
        self._seen: dict[tuple[str, str], tuple[pd.Index, np.ndarray]] = {}

    def of(self, batch: EventBatch, role: str) -> np.ndarray:
        cells, side = batch.cells[role], _SIDES[role] if batch.found.bipartite else ""
        nothing = pd.Index(cells[:0], cells.dtype), np.zeros(0, np.int32)
        seen, codes = self._seen.get((side, cells.dtype.kind), nothing)
        places = seen.get_indexer(pd.Index(cells, cells.dtype, copy=False))
        if places.min() < 0:
            unseen = np.flatnonzero(places < 0)
            positions, new = pd.factorize(cells[unseen])
            names = list(map(text.plain_name if new.dtype == object else str, new.tolist()))
            missing = [at for at, name in enumerate(names) if name.casefold() in text.NO_NAMES]
            if missing:
                line = batch.lines[unseen[(positions == missing[0]).argmax()]]
                raise InputError(f"On line {line}, the {role} is missing. Correct or remove it.")
            if side:
                names = [sides.name_of(side, name) for name in names]
            more = [self.codes.setdefault(name, len(self.codes)) for name in names]
            places[unseen] = len(seen) + positions
            seen = pd.Index(np.concatenate([seen.to_numpy(), new]), cells.dtype)
            codes = np.append(codes, np.array(more, np.int32))
            self._seen[side, cells.dtype.kind] = seen, codes
        return codes.take(places)

    def digest(self, sources: np.ndarray, targets: np.ndarray) -> int:
        """Of some events, whatever their order. Those of two sets add up to that of both."""
        new = islice(self.codes, len(self._checksums), None)
        checksums = np.array([zlib.crc32(name.encode()) for name in new], np.uint64)
        self._checksums = np.append(self._checksums, checksums)
        pairs = self._checksums[sources] << 32 | self._checksums[targets]
        return int((pd.util.hash_array(pairs) >> 32).sum())
