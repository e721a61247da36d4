"""Telling jointembed's own outputs, which --overwrite may replace, from everything else."""

import csv
import json
from typing import Any

from jointembed.errors import InputError, listing
from jointembed.store import tables
from jointembed.store.location import accessing, exists, filesystem, is_folder, names_in, read_bytes

# A Zarr store is complete once this file holds jointembed's attributes.
MARKER = "zarr.json"
# Stands in the head of every page that jointembed writes.
HTML_MARK = '<meta name="generator" content="jointembed">'
_PNG_MARK = "tEXtSoftware\0jointembed"


def own_attributes(location: str) -> dict[str, Any] | None:
    """The attributes of a complete Zarr store that jointembed wrote, else None."""
    return _own_root(location).get("attributes")


def check_replaceable(location: str, overwrite: bool) -> bool:
    """Refuse a location that may not be written. Says whether there is something to replace."""
    if not exists(location):
        return False
    root = _own_root(location)
    if not root and not _is_own_file(location):
        raise InputError(
            f"{location} already exists and is not a complete output of jointembed, so it will "
            "not be replaced, even with --overwrite. Choose another output, or delete it yourself."
        )
    if not overwrite:
        raise InputError(f"{location} already exists. Choose another output, or add --overwrite.")
    if root and (strangers := _strangers(location, root)):
        raise InputError(
            f"{location} holds {listing(strangers)}, which is no part of it and would be lost. "
            "Move that elsewhere, or choose another output."
        )
    return True


def _own_root(location: str) -> dict[str, Any]:
    if not is_folder(location):
        return {}
    try:
        root = json.loads(read_bytes(f"{location}/{MARKER}"))
        attrs = root["attributes"]
        ours = attrs["software"] == "jointembed" and "kind" in attrs and "format_version" in attrs
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}
    return root if ours else {}


def _strangers(location: str, root: dict[str, Any]) -> list[str]:
    """What someone put into a store. Hidden files are the litter of file managers."""
    members = {MARKER, *(root.get("consolidated_metadata") or {}).get("metadata", ())}
    return sorted(name for name in set(names_in(location)) - members if not name.startswith("."))


def _is_own_file(location: str) -> bool:
    fs, path = filesystem(location)
    with accessing(location):
        if not fs.isfile(path):
            return False
        with fs.open(path) as file:
            if location.lower().endswith(".nc"):
                return _netcdf_software(file) == "jointembed"
            head = file.read(2**16).decode(errors="replace")
    if location.lower().endswith(".csv"):
        return tables.is_main_table(next(csv.reader(head.splitlines()), []))
    return (_PNG_MARK if location.lower().endswith(".png") else HTML_MARK) in head


def _netcdf_software(file: Any) -> str:
    import h5netcdf

    try:
        with h5netcdf.File(file, "r") as netcdf:
            return str(netcdf.attrs["software"])
    except (OSError, KeyError, RuntimeError):
        return ""
