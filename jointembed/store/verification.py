"""`info --verify`: checking every file of a store."""

import json
from contextlib import suppress
from functools import partial

import google_crc32c

from jointembed.errors import InputError, StoreError, listing
from jointembed.graphs import Graphs
from jointembed.runner import Runner
from jointembed.store import datasets, netcdf, weights
from jointembed.store.collections import open_collection
from jointembed.store.damage import damaged
from jointembed.store.location import has_ending, read_bytes
from jointembed.store.opening import open_store, read_consistently
from jointembed.store.ownership import foreign_files
from jointembed.store.root import ROOT, Metadata, Root, checksum, is_chunk, node_of

_VERDICT_ON_FORMAT_1 = (
    "Verified as far as format 1 allows: {checked}. It cannot show every edit of the metadata, nor "
    "a whole chunk of a {part} that came from elsewhere."
)


def verify(location: str, runner: Runner) -> str:
    """Raise a `StoreError` for any damage, and else say what was checked."""
    store = open_store(location)
    if has_ending(location, ".nc"):
        return _verify_netcdf(location)
    return read_consistently(store, partial(_verify_store, runner))


def check_fingerprint(graphs: Graphs) -> None:
    """Read a collection that has no manifest, and so was written all at once."""
    measured = graphs.passes(keep=False)(partial(weights.measure, graphs.sparse, graphs.dtype))
    if weights.fingerprint(graphs, measured) != graphs.attrs["fingerprint"]:
        raise damaged(str(graphs.path), "its graphs do not match its fingerprint")


def _verify_netcdf(location: str) -> str:
    file = netcdf.read(location)
    if file.has_digest:
        return "Verified: the whole file matches its digest."
    _require_format_1(file.dataset.attrs, location)
    checked = "every array of numbers matches its checksum"
    return _VERDICT_ON_FORMAT_1.format(checked=checked, part="variable")


def _verify_store(runner: Runner, location: str, root: Root) -> str:
    if not root.manifest:
        _require_format_1(root.attrs, location)
    paths = sorted(root.files - {ROOT})
    faults = runner.map(partial(_fault, location, root), paths, "verifying")
    faulty = [f"{path} {fault}" for path, fault in zip(paths, faults, strict=True) if fault]
    if faulty:
        raise damaged(location, listing(faulty))

    if root.manifest:
        verdict = f"Verified: all {len(root.files):,} files match the manifest."
    elif root.attrs["kind"] == "collection":
        check_fingerprint(open_collection(location).on(runner))
        checked = "the graphs match the fingerprint"
        verdict = _VERDICT_ON_FORMAT_1.format(checked=checked, part="covariate")
    else:
        datasets.read_dataset(location, root)
        checked = "every chunk matches its checksum"
        verdict = _VERDICT_ON_FORMAT_1.format(checked=checked, part="variable")

    with suppress(StoreError):  # reading needs no right to list
        latest_root = open_store(location).readable_root()  # an append may have added files
        if others := foreign_files(location, latest_root):
            verdict += f"\nNo part of it: {listing(others)}"
    return verdict


def _require_format_1(attrs: Metadata, location: str) -> None:
    """For a store without our checksums, which only format 1 may lack."""
    if attrs.get("software") != "jointembed":
        raise InputError(f"{location} was not written by jointembed, and has no checksums of ours.")
    if attrs.get("format_version") != 1:
        raise StoreError(
            f"{location} cannot be verified: it is damaged, or is a copy that another program "
            "saved without the checksums."
        )


def _fault(location: str, root: Root, path: str) -> str:
    """What is wrong with one file of a store, or ""."""
    try:
        content = read_bytes(f"{location}/{path}")
    except FileNotFoundError:
        return "is missing"
    if not is_chunk(path):
        as_in_root = _comparable(Root(content).document) == _comparable(root.nodes[node_of(path)])
        return "" if as_in_root else "has been changed"
    if google_crc32c.value(content[:-4]).to_bytes(4, "little") != content[-4:]:
        return "fails its checksum"
    in_place = checksum(content) == (root.checksums or {})[path]
    return "" if in_place else "is not the chunk that was written there"


def _comparable(metadata: Metadata) -> str:
    """As text, in which NaN equals NaN, and without what only the root's copy has."""
    kept = {key: value for key, value in metadata.items() if key != "consolidated_metadata"}
    return json.dumps(kept, sort_keys=True)
