"""Digests of files, by which a job notices that its data or its outputs have changed."""

import hashlib
import json
import os
from typing import Any

from jointembed.errors import InputError
from jointembed.store.location import accessing, exists, filesystem, is_remote

# Reading more than this at each submission would be slow: sizes and times stand in for it.
_MOST_BYTES_READ = 2**30


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def digest_files(*locations: str) -> str:
    """The names and contents of some files or folders. Moving them together changes nothing."""
    files: dict[str, dict[str, Any]] = {}
    for location in locations:
        if not exists(location):
            raise InputError(f"{location} does not exist.")
        fs, path = filesystem(location)
        real = path if is_remote(location) else os.path.realpath(path)
        with accessing(location):
            for name, info in fs.find(real, detail=True).items():
                if not name.endswith(".DS_Store"):  # left by merely looking at a folder
                    files[path + name.removeprefix(real)] = info
    small = sum(info["size"] for info in files.values()) <= _MOST_BYTES_READ
    root = os.path.commonpath([os.path.dirname(name) for name in files] or [""])
    return digest({name.removeprefix(root): _stamp(info, small) for name, info in files.items()})


def _stamp(info: dict[str, Any], read: bool) -> str:
    if "ETag" in info:  # S3 has digested the object already
        return info["ETag"]
    if not read:
        return f"{info['size']} {info['mtime']}"
    with accessing(info["name"]), open(info["name"], "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
