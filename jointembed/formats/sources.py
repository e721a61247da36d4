"""From files, folders and globs to the list of graph files."""

import glob
import os
import re
from collections.abc import Iterator, Sequence

from jointembed.errors import InputError
from jointembed.formats.text import natural_key
from jointembed.store.location import absolute, is_remote
from jointembed.store.ownership import own_attributes

# What lies beside graphs in a folder: papers, code, images, and the other tables of BIDS.
_COMPANION = re.compile(
    r"(readme|licen[cs]e)([._-].*)?|(changes|changelog|copying|notes)(\.txt)?|citation\.cff"
    r"|~\$.*|.*~|thumbs\.db|desktop\.ini|icon\r|slurm-\d+\.out"
    r"|.*\.(json|md|rst|pdf|html|docx?|xlsx?|log|toml|ya?ml|py|r|m|sh|ipynb|bak|zip|nc"
    r"|png|jpe?g|tiff?|gif|bmp|eps|fig|svg|nii|gii|bval|bvec|tck|trk)(\.gz)?"
    r"|(covariates|demographics|pheno\w*)\.\w+"
    r"|(subjects?|rois?|regions?|nodes?|labels)([_-]?(list|ids|names|labels))?\.(txt|[ct]sv)"
    r"|(.*_)?(participants|scans|sessions|events|timeseries|regressors|dseg)\.[ct]sv(\.gz)?",
    re.IGNORECASE,
)


def find_files(sources: Sequence[str], tables: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files to read, in order, and those passed over. `tables` are known not to be graphs."""
    files: dict[str, None] = {}
    passed_over = []
    for source in sources:
        matches = _matches(source)
        for match in matches:
            named = len(sources) == len(matches) == 1 and not _is_folder(match)
            for path in sorted(_walk(match), key=natural_key):
                if not named and _COMPANION.fullmatch(os.path.basename(path)):
                    passed_over.append(path)
                else:
                    files[path] = None
    for table in tables:
        files.pop(table, None)
    if not files:
        raise InputError(f"There are no graph files in {', '.join(sources)}.")
    return list(files), [path for path in passed_over if path not in tables]


def _matches(source: str) -> list[str]:
    path = absolute(source)
    if is_remote(path):
        raise InputError(f"Graph files are read from a disk. Copy {source} to one first.")
    if os.path.exists(path):
        if os.path.isdir(path) and own_attributes(path):
            raise InputError(f"{source} was written by jointembed, and needs no import.")
        return [path]
    # From the working folder, so that brackets in its own name are not taken for a pattern.
    found = sorted(map(absolute, glob.glob(os.path.expanduser(source), recursive=True)))
    found = found or glob.glob(glob.escape(os.path.dirname(path)) + os.sep + os.path.basename(path))
    if not found:
        problem = "matches no file" if re.search(r"[*?]", source) else "does not exist"
        raise InputError(f"{source} {problem}.")
    return sorted(found, key=natural_key)


def _is_folder(path: str) -> bool:
    """A Zarr store counts as one file."""
    marks = (os.path.join(path, name) for name in ("zarr.json", ".zarray", ".zgroup"))
    return os.path.isdir(path) and not any(map(os.path.exists, marks))


def _walk(path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    if not _is_folder(path):
        if not (os.path.isdir(path) and own_attributes(path)):
            yield path
    elif (real := os.path.realpath(path)) not in above:  # a link may lead back up
        for name in os.listdir(path):
            if not name.startswith(".") and name != "__MACOSX":
                yield from _walk(os.path.join(path, name), (*above, real))
