"""Graph ids, and the covariates that file names carry."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats.parts import slice_ids
from jointembed.formats.survey import File
from jointembed.graphs import unnamed

_ENTITY = re.compile(r"(?:^|[_/])([a-z]+)-([a-zA-Z0-9+]+)(?=[_/.]|$)")
_LONG_NAMES = {"sub": "subject", "ses": "session"}


def stem(path: str) -> str:
    """A file's name without its extension."""
    return re.sub(
        r"(\.pconn(?=\.nii))?(\.[a-z][a-z0-9]{0,9})?(\.gz|\.bz2|\.xz)?$",
        "",
        os.path.basename(path),
        flags=re.I,
    )


def entities(name: str) -> dict[str, str]:
    """The key-value pairs of a BIDS name, such as sub-01_ses-2."""
    found = {_LONG_NAMES.get(key, key): value for key, value in _ENTITY.findall(name)}
    return found if "subject" in found else {}


def identify(files: Sequence[File], pattern: str | None, folders: int = 0) -> pd.DataFrame:
    """A row for each graph, indexed by id. A single stack without ids numbers its graphs.

    Ids made of file names have at least so many `folders` in them.
    """
    paths = [file.path for file in files]
    inner = [[str(id_) for piece in file.pieces for id_ in piece.ids or ()] for file in files]
    counts = [file.n_graphs for file in files]
    if pattern and len(files) == 1 and inner[0] and not re.search(pattern, paths[0]):
        return _distinct(_table(inner[0], pattern), paths * counts[0])
    table = _table(paths, pattern) if pattern else _table(_names(paths, folders), None, paths)
    if max(counts) == 1 and not any(inner):
        return _distinct(table, paths)
    names, table = table.index, table.iloc[np.repeat(np.arange(len(files)), counts)]
    if len(files) == 1 and not inner[0] and not pattern:
        return table.set_index(unnamed(counts[0], "graph").index)
    ids = [id_ for given in inner for id_ in given]
    if len(set(ids)) < len(table):
        ids = [
            f"{name}_{id_}" if count > 1 or given else name
            for name, given, count in zip(names, inner, counts, strict=True)
            for id_ in given or slice_ids(count)
        ]
    return _distinct(
        table.set_index(pd.Index(ids, name="graph")), np.repeat(np.array(paths, object), counts)
    )


def _names(paths: Sequence[str], least: int) -> list[str]:
    """File names, with as many folders as tell them apart, and the extension if none does."""
    folders = [PurePath(path).parts[1:-1] for path in paths]
    for last in (stem, os.path.basename):
        for depth in range(least, max(least, *map(len, folders)) + 1):
            names = [
                "/".join([*above[max(len(above) - depth, 0) :], last(path)])
                for path, above in zip(paths, folders, strict=True)
            ]
            if len(set(names)) == len(names):
                return names
    return list(paths)


def _table(names: Sequence[str], pattern: str | None, paths: Sequence[str] = ()) -> pd.DataFrame:
    ids, groups = list(names), []
    if pattern:
        matches = [_match(pattern, name) for name in names]
        ids = [match.groupdict().get("id") or match[0] for match in matches]
        groups = [match.groupdict() for match in matches]
    table = pd.DataFrame([entities(_bids_part(path)) for path in paths or names], dtype=object)
    for name, values in pd.DataFrame(groups, dtype=object).items():
        if name != "id":
            plain = values.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", na=False).all()
            table[name] = pd.to_numeric(values) if plain else values
    return table.set_index(pd.Index(ids, name="graph"))


def _bids_part(path: str) -> str:
    """The file's name, after those of its folders that are a subject's or a session's."""
    folders = [part for part in PurePath(path).parts[-4:-1] if part.startswith(("sub-", "ses-"))]
    return "/".join([*folders, stem(path)])


def _match(pattern: str, path: str) -> re.Match:
    match = re.search(pattern, os.path.basename(path)) or re.search(
        pattern, PurePath(path).as_posix()
    )
    if not match or not match[0]:
        raise InputError(
            f"{path}: Its name does not match --id-pattern '{pattern}'. "
            "Correct the pattern, or leave the file out."
        )
    return match


def _distinct(table: pd.DataFrame, paths: Sequence[str] | np.ndarray) -> pd.DataFrame:
    if table.index.is_unique:
        return table
    repeated = Counter(table.index).most_common(1)[0][0]
    one, other = np.flatnonzero(table.index == repeated)[:2]
    raise InputError(
        f"Two graphs have the id '{repeated}', in {paths[one]} and {paths[other]}. "
        "Let --id-pattern match what tells them apart, "
        r"as in 'sub-(?P<subject>\d+)_ses-(?P<session>\d+)'."
    )
