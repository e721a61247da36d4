"""Checkpoints kept in a folder, one NumPy archive for each step."""

import hashlib
import io
from dataclasses import dataclass

import numpy as np

from jointembed.errors import warn
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.store.atomic import write_bytes
from jointembed.store.location import names_in, read_bytes
from jointembed.store.npy import reading_headers

_DIGEST_BYTES = 32
# Raise this whenever a step's name or arrays change their meaning.
_STEPS_FOLDER = "steps-5"


@dataclass(frozen=True)
class FolderCheckpoint(Checkpoint):
    """Each step's file is an `.npz` archive, followed by its SHA-256 digest."""

    folder: str

    @classmethod
    def within(cls, folder: str) -> "FolderCheckpoint":
        """This release's steps in a folder. Those of another are never read."""
        others = (name for name in names_in(folder) if name != _STEPS_FOLDER)
        if any(name.endswith(".npz") or name.startswith("steps-") for name in others):
            warn("Checkpoints of another release are not used, so their steps run again.")
        return cls(f"{folder}/{_STEPS_FOLDER}")

    def load(self, step: str) -> Arrays | None:
        try:
            content = read_bytes(f"{self.folder}/{step}.npz")
        except FileNotFoundError:
            return None
        archive = content[:-_DIGEST_BYTES]
        if content[-_DIGEST_BYTES:] != _digest(archive):
            warn(f"The checkpoint '{step}' is damaged, so that step runs again.")
            return None
        with reading_headers, np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
            return dict(arrays)

    def save(self, step: str, arrays: Arrays) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        archive = buffer.getvalue()
        write_bytes(archive + _digest(archive), f"{self.folder}/{step}.npz")


def _digest(archive: bytes) -> bytes:
    """An archive's own checksums leave out its index, where a wrong bit can hide an array."""
    return hashlib.sha256(archive).digest()
