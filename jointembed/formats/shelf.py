"""Where parsed graphs wait until the vertices of the whole collection are known."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from jointembed.graphs.blocks import Block, from_records
from jointembed.store.location import filesystem


@dataclass(frozen=True)
class Shelved:
    """Consecutive graphs, as the items of `Block.records`."""

    place: str | np.ndarray  # a scratch file, or the items themselves
    start: int  # the byte of the file at which item 0 lies
    item: np.dtype
    offsets: np.ndarray  # graph i has the items offsets[i]:offsets[i + 1]
    n_vertices: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def between(self, start: int, stop: int) -> "Shelved":
        offsets = self.offsets[start : stop + 1]
        if isinstance(self.place, str):
            return replace(self, offsets=offsets)
        return replace(
            self, place=self.place[offsets[0] : offsets[-1]], offsets=offsets - offsets[0]
        )

    def load(self) -> Block:
        return from_records(self._items(), self.offsets, self.n_vertices)

    def _items(self) -> np.ndarray:
        if not isinstance(self.place, str):
            return self.place
        first, last = (self.start + self.item.itemsize * int(at) for at in self.offsets[[0, -1]])
        fs, path = filesystem(self.place)
        return np.frombuffer(
            fs.cat_file(path, start=first, end=last) if last > first else b"", self.item
        )


@dataclass
class Shelf:
    """One task's scratch file; without one, blocks stay in memory."""

    location: str = ""
    file: IO[bytes] | None = None

    def put(self, block: Block) -> Shelved:
        items, offsets = block.records()
        if self.file is None:
            return Shelved(items, 0, items.dtype, offsets, block.n_vertices)
        start = self.file.tell()
        self.file.write(items.tobytes())
        return Shelved(self.location, start, items.dtype, offsets, block.n_vertices)


@contextmanager
def open_shelf(folder: str | None) -> Iterator[Shelf]:
    if folder is None:
        yield Shelf()
        return
    location = f"{folder}/{uuid.uuid4().hex}"  # a task may run twice, if its worker dies
    fs, path = filesystem(location)
    with fs.open(path, "wb") as file:
        yield Shelf(location, file)
