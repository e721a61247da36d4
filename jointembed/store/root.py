"""A store's root `zarr.json`: its attributes, every array's metadata, and its manifest.

The manifest holds each chunk's checksum by the chunk's path, and a digest of the rest of the root.
It is kept as the attributes of a group of its own. So it changes in the same step as the root, and
a dataset that xarray reads, edits and saves does not take it along.
"""

import hashlib
import json
import math
import re
import unicodedata
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jointembed.errors import StoreError
from jointembed.store.location import concurrently, files_in, filesystem, is_remote, read_if_present

ROOT = "zarr.json"
MANIFEST = "_manifest"
TRUE_NAME = "original_name"  # the attribute of an array that is stored under another
_CHUNK = re.compile(r"(.+)/c(/\d+)*")
_OF_COLLECTION = re.compile(r"graph|vertex|weights|true_\w+|edges(/.*)?")
_PLACEHOLDER = re.compile(rb"jointembed is replacing the state ([0-9a-f]{16})")
_INLINE = {"kind": "inline", "must_understand": False}

Metadata = dict[str, Any]
Checksums = Mapping[str, str] | None  # by path. None for format 1, and for xarray's copies


@dataclass(frozen=True)
class Root:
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
        if found := _PLACEHOLDER.fullmatch(self.content):
            return found[1].decode()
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
        marked = {"kind", "format_version"} <= self.attrs.keys()
        return marked and self.attrs.get("software") == "jointembed"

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
        arrays = {p: variable_name(p, node) for p, node in self.nodes.items() if "/" not in p}
        if self.attrs.get("kind") != "collection":
            return {path for path, name in arrays.items() if name}
        tables = (self.attrs.get(table) for table in ("covariates", "vertex_attributes"))
        columns = [name for table in tables if isinstance(table, list) for name in table]
        own = {path for path, name in arrays.items() if name in columns}
        return own | set(filter(_OF_COLLECTION.fullmatch, self.nodes))

    @property
    def files(self) -> set[str]:
        """All its files. Without a manifest, the chunks are not among them."""
        return {ROOT, *(f"{path}/{ROOT}" for path in self.own_nodes), *(self.checksums or ())}

    def own(self, names: Iterable[str]) -> set[str]:
        """Those of these files that belong to the store."""
        names = set(names)
        chunks = filter(None, map(_CHUNK.fullmatch, () if self.manifest else names))
        return (names & self.files) | {chunk[0] for chunk in chunks if chunk[1] in self.own_nodes}

    @cached_property
    def is_unaltered(self) -> bool:
        return "digest" in self.manifest and self.manifest["digest"] == _digest(self.document)


def read_root(location: str) -> Root | None:
    content = read_if_present(f"{location}/{ROOT}")
    return None if content is None else Root(content)


def placeholder(state: str) -> bytes:
    """A root that no program opens, for while a store's files are being exchanged."""
    return f"jointembed is replacing the state {state}".encode()  # Zarr would take any JSON


def variable_name(path: str, metadata: Metadata) -> str | None:
    """That of the variable which a node holds; None for a group."""
    name = _mapping(metadata.get("attributes")).get(TRUE_NAME, path)
    return None if metadata.get("node_type") == "group" else name


def is_chunk(path: str) -> bool:
    return path.rpartition("/")[2] != ROOT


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
    fs, folder = filesystem(location)
    chunks = sorted(filter(is_chunk, paths))
    ends = _each(location, lambda path: fs.cat_file(f"{folder}/{path}", start=-4), chunks)
    return dict(zip(chunks, map(checksum, ends), strict=True))


def seal(
    draft: str,
    attrs: Metadata,
    kept_nodes: Mapping[str, Metadata] = {},
    kept_checksums: Mapping[str, str] = {},
    earlier: Sequence[str] = (),
) -> Root:
    """Complete a store with its `attrs` and a manifest.

    For an append, the nodes and chunks that stay where they are count as if they were here,
    and the `earlier` states are recorded.
    """
    fs, folder = filesystem(draft)
    files = files_in(draft)
    described = [path for path in files if not is_chunk(path)]
    contents = _each(draft, lambda path: fs.cat_file(f"{folder}/{path}"), described)
    paths = (path.rpartition("/")[0] for path in described)
    nodes = {**kept_nodes, **dict(zip(paths, map(json.loads, contents), strict=True))}
    checksums = {**kept_checksums, **stored_checksums(draft, files)}
    if "" not in nodes or len(checksums) != sum(map(_n_chunks, nodes.values())):
        raise StoreError(f"Files have vanished from the draft {draft}. Run this again.")
    document = nodes.pop("")
    manifest: Metadata = {"checksums": dict(sorted(checksums.items()))}
    if earlier or is_remote(draft):  # journals need each state to be new, even for equal content
        manifest |= {"earlier": list(earlier), "write": uuid.uuid4().hex}
    nodes[MANIFEST] = group = {"attributes": manifest, "zarr_format": 3, "node_type": "group"}
    document["attributes"] = document.get("attributes", {}) | attrs
    document["consolidated_metadata"] = _INLINE | {"metadata": _consolidated(nodes)}
    manifest["digest"] = _digest(document)
    root = Root(json.dumps(document).encode())
    fs.pipe_file(f"{folder}/{MANIFEST}/{ROOT}", json.dumps(group).encode())
    fs.pipe_file(f"{folder}/{ROOT}", root.content)
    return root


def _each(location: str, request: Any, paths: list[str]) -> list[bytes]:
    return concurrently(request, paths) if is_remote(location) else list(map(request, paths))


def _n_chunks(metadata: Metadata) -> int:
    if metadata["node_type"] == "group":
        return 0
    sizes = zip(metadata["shape"], chunk_shape(metadata), strict=True)
    return math.prod(-(-size // chunk) for size, chunk in sizes)


def chunk_shape(metadata: Metadata) -> list[int]:
    return metadata["chunk_grid"]["configuration"]["chunk_shape"]


def _consolidated(nodes: dict[str, Metadata]) -> dict[str, Metadata]:
    """In the form and order of `zarr.consolidate_metadata`, which would read every node anew."""
    empty = {"consolidated_metadata": _INLINE | {"metadata": {}}}
    order = sorted(nodes, key=lambda p: (p.count("/"), unicodedata.normalize("NFKC", p).casefold()))
    return {p: nodes[p] | empty if nodes[p]["node_type"] == "group" else nodes[p] for p in order}


def _digest(document: Metadata) -> str:
    """Of the meaning and not the bytes, so that changed line endings do no harm."""
    nodes = dict(document["consolidated_metadata"]["metadata"])
    manifest = {k: v for k, v in nodes[MANIFEST]["attributes"].items() if k != "digest"}
    nodes[MANIFEST] = nodes[MANIFEST] | {"attributes": manifest}
    consolidated = document["consolidated_metadata"] | {"metadata": nodes}
    text = json.dumps(document | {"consolidated_metadata": consolidated}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _mapping(value: Any) -> Metadata:
    """A damaged root may hold anything."""
    return value if isinstance(value, dict) else {}
