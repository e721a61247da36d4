"""Telling jointembed's own outputs, which --overwrite may replace, from everything else."""

import csv
from typing import Any

from jointembed.errors import InputError, listing
from jointembed.store import journal, netcdf, tables
from jointembed.store.litter import is_litter
from jointembed.store.location import accessing, exists, files_in, filesystem, has_ending
from jointembed.store.root import Root, check_root_readable, read_root

# Stands in the head of every page that jointembed writes.
HTML_MARK = '<meta name="generator" content="jointembed">'
_PICTURE_SIGNATURES = {
    "png": "tEXtSoftware\0jointembed",
    "svg": "<dc:title>jointembed</dc:title>",
    "pdf": "/Creator (jointembed)",
}
# How much of a file is searched for its header or signature. More would serve wider tables, and
# read more of a stranger's file.
_BYTES_SEARCHED = 2**16


def own_attributes(location: str) -> dict[str, Any] | None:
    """The attributes of a complete Zarr store that jointembed wrote, else None.

    This only looks. Unlike `opening.look_up`, it does not finish a write that was cut short.
    """
    root = read_root(location)
    return root.attrs if root and root.is_ours else None


def check_replaceable(location: str, overwrite: bool, collection: bool = False) -> bool:
    """Refuse a location that a result, or a `collection`, may not be written to.

    Says whether there is something to replace.
    """
    if not exists(location):
        return False
    root = read_root(location)
    is_ours = root.is_ours if root else _is_own_file(location)
    if not is_ours:
        check_root_readable(location)
        raise InputError(
            f"{location} already exists and is not a complete output of jointembed, so it will "
            "not be replaced, even with --overwrite. Choose another output, or delete it yourself."
        )
    if root and root.attrs["kind"] == "collection" and not collection:
        raise InputError(
            f"{location} already exists and is a collection, which a result never replaces, even "
            "with --overwrite. Choose another output."
        )
    if not overwrite:
        raise InputError(f"{location} already exists. Choose another output, or add --overwrite.")
    if root and (others := foreign_files(location, root)):
        raise InputError(
            f"{location} holds {listing(others)}, which is no part of it and would be lost. "
            "Move that elsewhere, or choose another output."
        )
    return True


def foreign_files(location: str, root: Root) -> list[str]:
    """What someone put into a store, at any depth."""
    files = files_in(location)
    others = set(files) - root.own(files)
    return sorted(name for name in others if not (is_litter(name) or _is_in_journal(name)))


def _is_in_journal(name: str) -> bool:
    folder, _, within = name.partition("/")
    return bool(within and journal.FOLDER.fullmatch(folder))


def _is_own_file(location: str) -> bool:
    """Whether it is a netCDF result, a table, a picture or a page that jointembed wrote."""
    fs, path = filesystem(location)
    ending = location.lower().rpartition(".")[2]
    with accessing(location):
        if not fs.isfile(path):
            return False
        if has_ending(location, ".nc"):
            return netcdf.attributes(location).get("software") == "jointembed"
        with fs.open(path) as file:
            if ending == "pdf":  # it names its maker last
                file.seek(max(0, fs.size(path) - _BYTES_SEARCHED))
            head = file.read(_BYTES_SEARCHED).decode(errors="replace")
    if has_ending(location, ".csv"):
        return tables.is_main_table(next(csv.reader(head.splitlines()), []))
    return _PICTURE_SIGNATURES.get(ending, HTML_MARK) in head
