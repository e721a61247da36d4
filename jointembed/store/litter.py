"""Litter: the files that systems and libraries leave in any folder, and that hold nobody's data."""

import re

_NAMES = (
    r"\.DS_Store|Thumbs\.db|desktop\.ini",  # from file managers
    r"\._[^/]*",  # a file's extended attributes, where macOS writes to a disk that has none
    r"(\.AppleDouble|@eaDir)/.*",  # the same, as Netatalk and Synology's servers keep them
    r"\.(nfs|fuse_hidden)[0-9a-f]{16,}|\.smbdelete[^/]*",  # a file that was deleted while open
    r"(\d+|c|zarr)\.[0-9a-f]{32}\.partial",  # a file that Zarr was writing when it was killed
)
_LITTER = re.compile(rf"(.*/)?({'|'.join(_NAMES)})")


def is_litter(path: str) -> bool:
    """Whether the file at this path, which has forward slashes, is litter."""
    return _LITTER.fullmatch(path) is not None
