"""Formats that are not read, and what to do with each."""

import codecs
import os
import re
from typing import NamedTuple

from jointembed.errors import InputError
from jointembed.formats import compression


class _UnreadFormat(NamedTuple):
    remedy: str
    endings: str  # of such files' names, with spaces between them
    beginning: bytes  # a pattern for the start of their content, if it is telling


_TO_GRAPHML = "Save it as GraphML, as with igraph's write_graph or networkx's write_graphml."
_FORMATS = (
    _UnreadFormat(
        "It is a Git LFS pointer, and not the data. Install git-lfs, and run `git lfs pull`.",
        "",
        rb"version https://(git-lfs|hawser)",
    ),
    _UnreadFormat(
        "It is a git-annex pointer, and not the data. Run `datalad get` or `git annex get`.",
        "",
        rb"(\.\./)*(\.git)?/annex/objects/",
    ),
    _UnreadFormat(
        "Pickles are never loaded. Save it as .npy or GraphML.", "pkl pickle gpickle", b""
    ),
    _UnreadFormat(
        "R's RData and RDS files are not read. In R, load it and save each with write.csv.",
        "rdata rda rds",
        rb"RD[XA][23]\n|X\n\0\0\0[\2\3]",
    ),
    _UnreadFormat(
        "UCINET files are not read. Export each matrix from UCINET as CSV, or from Gephi as GEXF.",
        "##h ##d",
        rb"(?i)dl[\s,]+(n[rcm]?\s*[=\s]\s*\d+[\s,]*(\n|format|n[rcm]|labels|data))",
    ),
    _UnreadFormat(
        "multinet files are not read. In R, save edges_ml(read_ml(FILE)) with write.csv.",
        "mpx",
        rb"#(TYPE|VERSION|LAYERS|ACTORS)\b[^\n]*\n(?s:.*)#(EDGES|LAYERS|ACTOR)",
    ),
    _UnreadFormat(
        f"Pajek files are not read. {_TO_GRAPHML}", "net paj", rb"(?i)\*(vertices|network)\s"
    ),
    _UnreadFormat(f"GML is not read. {_TO_GRAPHML}", "gml", rb"(?s)(Creator.{,200})?graph\s*\["),
    _UnreadFormat(f"JSON is not read. {_TO_GRAPHML}", "json", b""),
    _UnreadFormat("Feather is not read. Save the table as Parquet or CSV.", "feather", b"ARROW1"),
    _UnreadFormat(
        "It is netCDF with 64-bit data (CDF-5). Convert it with `nccopy -k nc4`.", "", b"CDF\5"
    ),
    _UnreadFormat("SAS files are not read. Save the table as CSV.", "sas7bdat xpt", b""),
    _UnreadFormat(
        "This kind of spreadsheet is not read, nor one with a password. Save the sheet as CSV.",
        "xls xlsb ods numbers",
        b"\xd0\xcf\x11\xe0",
    ),
    _UnreadFormat(
        "This kind of archive is not read. Unpack it first.",
        "7z rar zst",
        b"7z\xbc\xaf|Rar!\x1a|\\(\xb5/\xfd",
    ),
)
_COMPRESSED = re.compile(b"\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ")


def start_of(path: str) -> bytes:
    """A file's first bytes, unless they show a format that is not read."""
    if os.path.islink(path) and not os.path.exists(path):
        raise InputError(
            "It is a link to a file that is not there. In a DataLad or git-annex clone, fetch it "
            "with `datalad get`."
        )
    with compression.open_bytes(path) as file:
        start = file.read(1024).removeprefix(codecs.BOM_UTF8).lstrip()
    for format in _FORMATS:
        if format.beginning and re.match(format.beginning, start):
            raise InputError(format.remedy)
    if _COMPRESSED.match(start):
        check_ending(path)  # RData is compressed too
        raise InputError(
            "It is compressed, but its name does not say so. Add .gz, .bz2 or .xz, or unpack it."
        )
    return start


def check_ending(path: str) -> None:
    """Refuse a file whose name shows a format that is not read."""
    own_ending = ending(path)
    for format in _FORMATS:
        if own_ending in format.endings.split():
            raise InputError(format.remedy)


def ending(path: str) -> str:
    """Such as "csv", for graph.CSV.gz."""
    _, extension = os.path.splitext(compression.unpacked_name(path))
    return extension.removeprefix(".").lower()
