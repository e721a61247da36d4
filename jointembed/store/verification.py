"""`info --verify`: checking every file of a store."""

import json
from functools import partial

import google_crc32c

from jointembed.errors import InputError, StoreError, listing
from jointembed.graphs import Graphs
from jointembed.runner import Runner
from jointembed.store import datasets, netcdf, weights
from jointembed.store.collections import open_collection
from jointembed.store.location import read_bytes
from jointembed.store.ownership import foreign_files
from jointembed.store.root import ROOT, Metadata, Root, checksum, is_chunk

_FORMAT_1 = (
    "Verified as far as format 1 allows: {}. It cannot show every edit of the metadata, nor a "
    "whole chunk of a {} that came from elsewhere."
)


def verify(location: str, runner: Runner) -> str:
    """Raise a `StoreError` for any damage, and else say what was checked."""
    if location.lower().endswith(".nc"):
        datasets.require_present(location)
        result, digested = netcdf.read(location)
        if digested:
            return "Verified: the whole file matches its digest."
        _require_format_1(result.attrs, location)
        return _FORMAT_1.format("every array of numbers matches its checksum", "variable")
    return datasets.consistently(location, partial(_verify_store, location, runner))


def check_fingerprint(graphs: Graphs) -> None:
    """Read a collection that has no manifest, and so was written all at once."""
    found = graphs.passes(keep=False)(partial(weights.measure, graphs.sparse, graphs.dtype))
    if weights.fingerprint(graphs, found) != graphs.attrs["fingerprint"]:
        raise datasets.damaged(str(graphs.path), "its graphs do not match its fingerprint")


def _verify_store(location: str, runner: Runner, root: Root) -> str:
    if not root.manifest:
        _require_format_1(root.attrs, location)
    paths = sorted(root.files - {ROOT})
    faults = runner.map(partial(_fault, location, root), paths, "verifying")
    if found := [f"{path} {fault}" for path, fault in zip(paths, faults, strict=True) if fault]:
        raise datasets.damaged(location, listing(found))
    if root.manifest:
        checked = f"Verified: all {len(root.files):,} files match the manifest."
    elif root.attrs["kind"] == "collection":
        check_fingerprint(open_collection(location).on(runner))
        checked = _FORMAT_1.format("the graphs match the fingerprint", "covariate")
    else:
        datasets.read_dataset(location, root)
        checked = _FORMAT_1.format("every chunk matches its checksum", "variable")
    try:
        others = foreign_files(location, datasets.checked_root(location))  # it may have grown
    except StoreError:  # reading needs no right to list
        others = []
    return checked + f"\nNo part of it: {listing(others)}" * bool(others)


def _require_format_1(attrs: Metadata, location: str) -> None:
    if attrs.get("software") != "jointembed":
        raise InputError(f"{location} was not written by jointembed, and has no checksums of ours.")
    if attrs.get("format_version") != 1:
        raise StoreError(
            f"{location} cannot be verified: it is damaged, or is a copy that another program "
            "saved without the checksums."
        )


def _fault(location: str, root: Root, path: str) -> str:
    try:
        content = read_bytes(f"{location}/{path}")
    except FileNotFoundError:
        return "is missing"
    if not is_chunk(path):
        found, listed = Root(content).document, root.nodes[path.rpartition("/")[0]]
        return "" if _meaning(found) == _meaning(listed) else "has been changed"
    if google_crc32c.value(content[:-4]).to_bytes(4, "little") != content[-4:]:
        return "fails its checksum"
    in_place = checksum(content) == (root.checksums or {})[path]
    return "" if in_place else "is not the chunk that was written there"


def _meaning(metadata: Metadata) -> str:
    own = {key: value for key, value in metadata.items() if key != "consolidated_metadata"}
    return json.dumps(own, sort_keys=True)
