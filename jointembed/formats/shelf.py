"""Where parsed graphs wait until the vertices of the whole collection are known."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

from jointembed.blocks import Block, DenseBlock, SparseBlock
from jointembed.store.location import filesystem


@dataclass(frozen=True)
class Shelved:
    """Consecutive graphs, as raw items: packed weights, or (row, col, weight) records."""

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
        items = self._items()
        if self.item.names is None:
            return DenseBlock(items.reshape(len(self), -1).copy(), self.n_vertices)
        rows, cols, weights = (items[name].copy() for name in self.item.names)
        return SparseBlock(self.offsets - self.offsets[0], rows, cols, weights, self.n_vertices)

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
        items: Any
        if isinstance(block, DenseBlock):
            items = block.weights.reshape(-1)
            offsets = np.arange(len(block) + 1) * block.weights.shape[1]
        else:
            items = np.asarray(np.rec.fromarrays([block.rows, block.cols, block.weights]))
            offsets = block.offsets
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
