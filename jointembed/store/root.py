"""A store's root `zarr.json`: its attributes, every array's metadata, and its manifest.

The manifest holds each chunk's checksum by the chunk's path, and a digest of the rest of the root.
It is kept as the attributes of a group of its own. So it changes in the same step as the root, and
a dataset that xarray reads, edits and saves does not take it along.

A *node* is an array or a group. A store's *state* is a digest of its root, which `journal` uses to
tell one write from the next.
"""

import hashlib
import itertools
import json
import math
import re
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jointembed.errors import StoreError
from jointembed.store.litter import is_litter
from jointembed.store.location import (
    concurrently,
    files_in,
    filesystem,
    is_remote,
    read_bytes,
    read_if_present,
)

ROOT = "zarr.json"
MANIFEST = "_manifest"
ORIGINAL_NAME = "original_name"  # the attribute of an array that is stored under another
_CHUNK_PATH = re.compile(r"(?P<array>.+)/c(/\d+)*")
_COLLECTION_NODE = re.compile(r"graph|vertex|weights|true_\w+|edges(/.*)?")
_PLACEHOLDER = re.compile(rb"jointembed is replacing the state ([0-9a-f]{16})")
_INLINE = {"kind": "inline", "must_understand": False}

Metadata = dict[str, Any]
Checksums = Mapping[str, str] | None  # by path. None for format 1, and for xarray's copies


@dataclass(frozen=True)
class Root:
    """The bytes of a root, and what they say. A damaged one says little, but never raises."""

    content: bytes

    @cached_property
    def document(self) -> Metadata:
        try:
            return _mapping(json.loads(self.content))
        except (ValueError, RecursionError):
            return {}

    @cached_property
    def state(self) -> str:
        """Changes with every write. A placeholder has that of the root that it stands in for."""
        if match := _PLACEHOLDER.fullmatch(self.content):
            return match[1].decode()
        return hashlib.sha256(self.content).hexdigest()[:16]

    @property
    def is_placeholder(self) -> bool:
        return bool(_PLACEHOLDER.fullmatch(self.content))

    @property
    def lineage(self) -> list[str]:
        """The states before each append, and this one."""
        return [*self.manifest.get("earlier", ()), self.state]

    @property
    def attrs(self) -> Metadata:
        return _mapping(self.document.get("attributes"))

    @property
    def is_ours(self) -> bool:
        """Whether jointembed wrote it, which it does once the store is complete."""
        has_identity = {"kind", "format_version"} <= self.attrs.keys()
        return has_identity and self.attrs.get("software") == "jointembed"

    @cached_property
    def nodes(self) -> dict[str, Metadata]:
        """The metadata of the arrays and groups, by path."""
        listed = _mapping(_mapping(self.document.get("consolidated_metadata")).get("metadata"))
        return {path: _mapping(metadata) for path, metadata in listed.items()}

    @property
    def manifest(self) -> Metadata:
        return _mapping(self.nodes.get(MANIFEST, {}).get("attributes"))

    @property
    def checksums(self) -> Checksums:
        return _mapping(self.manifest.get("checksums")) if self.manifest else None

    @cached_property
    def own_nodes(self) -> set[str]:
        """Without a manifest, a user may have added arrays or groups to those in the root."""
        if self.manifest:
            return set(self.nodes)
        variables = {}
        for path, metadata in self.nodes.items():
            if "/" not in path and (name := variable_name(path, metadata)):
                variables[path] = name
        if self.attrs.get("kind") != "collection":
            return set(variables)
        column_names = []
        for table in ("covariates", "vertex_attributes"):
            if isinstance(self.attrs.get(table), list):
                column_names += self.attrs[table]
        columns = {path for path, name in variables.items() if name in column_names}
        return columns | {path for path in self.nodes if _COLLECTION_NODE.fullmatch(path)}

    @property
    def files(self) -> set[str]:
        """All its files. Without a manifest, the chunks are not among them."""
        metadata_files = {f"{path}/{ROOT}" for path in self.own_nodes}
        return {ROOT} | metadata_files | set(self.checksums or ())

    def own(self, names: Iterable[str]) -> set[str]:
        """Those of these files that belong to the store."""
        names = set(names)
        owned = names & self.files
        if not self.manifest:  # then a chunk is known by its name
            for name in names:
                chunk = _CHUNK_PATH.fullmatch(name)
                if chunk and chunk["array"] in self.own_nodes:
                    owned.add(name)
        return owned

    @cached_property
    def is_unaltered(self) -> bool:
        return "digest" in self.manifest and self.manifest["digest"] == _digest(self.document)


def read_root(location: str) -> Root | None:
    content = read_if_present(f"{location}/{ROOT}")
    return None if content is None else Root(content)


def check_root_readable(location: str) -> None:
    """Raise if S3 refuses to give the root, which `read_root` takes for its absence."""
    if is_remote(location):
        with suppress(FileNotFoundError):
            read_bytes(f"{location}/{ROOT}")


def placeholder(state: str) -> bytes:
    """A root that no program opens, for while a store's files are being exchanged."""
    return f"jointembed is replacing the state {state}".encode()  # Zarr would take any JSON


def variable_name(path: str, metadata: Metadata) -> str | None:
    """That of the variable which a node holds; None for a group."""
    name = _mapping(metadata.get("attributes")).get(ORIGINAL_NAME, path)
    return None if metadata.get("node_type") == "group" else name


def is_chunk(path: str) -> bool:
    return path.rpartition("/")[2] != ROOT


def node_of(metadata_file: str) -> str:
    """The path of the array or group that a `zarr.json` describes; "" for the root."""
    return metadata_file.rpartition("/")[0]


def checksum(chunk: Any) -> str:
    """The CRC32C with which a chunk ends. Zarr checks that against the rest."""
    return bytes(chunk[-4:]).hex()


def check_chunk(path: str, content: Any, checksums: Checksums) -> None:
    """Zarr would read a lost chunk as zeros, and another's as this one."""
    if content is None:
        raise LookupError(f"its chunk {path} is missing")
    if checksums is not None and checksum(content) != checksums.get(path):
        raise LookupError(f"its chunk {path} is not the one that was written there")


def stored_checksums(location: str, paths: Iterable[str]) -> dict[str, str]:
    """Those of the chunks among these files, of which only the last bytes are read."""
    fs, folder = filesystem(location)
    chunks = sorted(filter(is_chunk, paths))
    endings = _read_all(location, lambda path: fs.cat_file(f"{folder}/{path}", start=-4), chunks)
    return dict(zip(chunks, map(checksum, endings), strict=True))


def seal(
    draft: str,
    attrs: Metadata,
    kept_nodes: Mapping[str, Metadata] = {},
    kept_checksums: Mapping[str, str] = {},
    earlier: Sequence[str] = (),
) -> Root:
    """Complete a store with its `attrs` and a manifest.

    For an append, the nodes and chunks that stay where they are count as if they were here,
    and the `earlier` states are recorded. Files that the metadata does not call for are removed.
    """
    files = set(files_in(draft))
    metadata_files = {path for path in files if not (is_chunk(path) or is_litter(path))}
    nodes = {**kept_nodes, **_read_nodes(draft, sorted(metadata_files))}
    chunks = {chunk for path, metadata in nodes.items() for chunk in _chunk_paths(path, metadata)}
    checksums = {**kept_checksums, **stored_checksums(draft, files & chunks)}
    # Chunks without their array's metadata mean that this was lost.
    strays = files - metadata_files - chunks
    has_lost_array = any(_CHUNK_PATH.fullmatch(path) and not is_litter(path) for path in strays)
    if "" not in nodes or checksums.keys() != chunks or has_lost_array:
        raise StoreError(f"Files have vanished from the draft {draft}. Run this again.")
    fs, folder = filesystem(draft)
    for path in strays:
        with suppress(OSError):  # NFS keeps a file while it is open
            fs.rm_file(f"{folder}/{path}")

    manifest: Metadata = {"checksums": dict(sorted(checksums.items()))}
    if earlier or is_remote(draft):  # journals need each state to be new, even for equal content
        manifest |= {"earlier": list(earlier), "write": uuid.uuid4().hex}
    nodes[MANIFEST] = {"attributes": manifest, "zarr_format": 3, "node_type": "group"}
    document = nodes.pop("")
    document["attributes"] = document.get("attributes", {}) | attrs
    document["consolidated_metadata"] = _INLINE | {"metadata": _consolidated(nodes)}
    manifest["digest"] = _digest(document)  # the document holds this very dictionary

    root = Root(json.dumps(document).encode())
    fs.pipe_file(f"{folder}/{MANIFEST}/{ROOT}", json.dumps(nodes[MANIFEST]).encode())
    fs.pipe_file(f"{folder}/{ROOT}", root.content)
    return root


def _read_nodes(location: str, paths: list[str]) -> dict[str, Metadata]:
    fs, folder = filesystem(location)
    contents = _read_all(location, lambda path: fs.cat_file(f"{folder}/{path}"), paths)
    return {node_of(path): json.loads(text) for path, text in zip(paths, contents, strict=True)}


def _read_all(location: str, read: Callable[[str], bytes], paths: list[str]) -> list[bytes]:
    """Side by side on S3. On a disk, threads would only slow it."""
    if is_remote(location):
        return concurrently(read, paths)
    return [read(path) for path in paths]


def _chunk_paths(node: str, metadata: Metadata) -> list[str]:
    """Those of all the chunks of an array, such as `weights/c/3/0`. A group has none."""
    if metadata["node_type"] == "group":
        return []
    sizes = zip(metadata["shape"], chunk_shape(metadata), strict=True)
    grid = [range(math.ceil(size / chunk_size)) for size, chunk_size in sizes]
    return ["/".join([node, "c", *map(str, index)]) for index in itertools.product(*grid)]


def chunk_shape(metadata: Metadata) -> list[int]:
    return metadata["chunk_grid"]["configuration"]["chunk_shape"]


def _consolidated(nodes: dict[str, Metadata]) -> dict[str, Metadata]:
    """In the form and order of `zarr.consolidate_metadata`, which would read every node anew."""

    def by_depth_and_name(path: str) -> tuple[int, str]:
        return path.count("/"), unicodedata.normalize("NFKC", path).casefold()

    listed = {}
    for path in sorted(nodes, key=by_depth_and_name):
        listed[path] = nodes[path]
        if nodes[path]["node_type"] == "group":
            listed[path] = nodes[path] | {"consolidated_metadata": _INLINE | {"metadata": {}}}
    return listed


def _digest(document: Metadata) -> str:
    """Of all but the digest itself; and of the meaning, so that changed line endings do no harm."""
    nodes = dict(document["consolidated_metadata"]["metadata"])
    manifest = {k: v for k, v in nodes[MANIFEST]["attributes"].items() if k != "digest"}
    nodes[MANIFEST] = nodes[MANIFEST] | {"attributes": manifest}
    consolidated = document["consolidated_metadata"] | {"metadata": nodes}
    text = json.dumps(document | {"consolidated_metadata": consolidated}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _mapping(value: Any) -> Metadata:
    """A damaged root may hold anything."""
    return value if isinstance(value, dict) else {}
