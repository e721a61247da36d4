"""Checkpoints kept in a folder, one NumPy archive for each step."""

import io
import zipfile
from dataclasses import dataclass

import numpy as np

from jointembed.checkpoint import Arrays, Checkpoint
from jointembed.errors import warn
from jointembed.store.location import filesystem
from jointembed.store.results import write_bytes


@dataclass(frozen=True)
class FolderCheckpoint(Checkpoint):
    folder: str

    def load(self, step: str) -> Arrays | None:
        fs, path = filesystem(f"{self.folder}/{step}.npz")
        try:
            with np.load(io.BytesIO(fs.cat_file(path)), allow_pickle=False) as archive:
                return dict(archive)
        except FileNotFoundError:
            return None
        except (zipfile.BadZipFile, ValueError, EOFError):
            warn(f"The checkpoint '{step}' is damaged, so that step runs again.")
            return None

    def save(self, step: str, arrays: Arrays) -> None:
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        write_bytes(content.getvalue(), f"{self.folder}/{step}.npz")
