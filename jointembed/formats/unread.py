"""Formats that are not read, and what to do with each."""

import os
import re

from jointembed.errors import InputError
from jointembed.formats import compression

_TO_GRAPHML = "Save it as GraphML, as with igraph's write_graph or networkx's write_graphml."
# Each remedy, the endings of such files, and how their content begins.
_FORMATS = (
    (
        "It is a Git LFS pointer, and not the data. Install git-lfs, and run `git lfs pull`.",
        "",
        rb"version https://(git-lfs|hawser)",
    ),
    (
        "It is a git-annex pointer, and not the data. Run `datalad get` or `git annex get`.",
        "",
        rb"(\.\./)*(\.git)?/annex/objects/",
    ),
    ("Pickles are never loaded. Save it as .npy or GraphML.", "pkl pickle gpickle", b""),
    (
        "R's RData and RDS files are not read. In R, load it and save each with write.csv.",
        "rdata rda rds",
        rb"RD[XA][23]\n|X\n\0\0\0[\2\3]",
    ),
    (
        "UCINET files are not read. Export each matrix from UCINET as CSV, or from Gephi as GEXF.",
        "##h ##d",
        rb"(?i)dl[\s,]+(n[rcm]?\s*[=\s]\s*\d+[\s,]*(\n|format|n[rcm]|labels|data))",
    ),
    (
        "multinet files are not read. In R, save edges_ml(read_ml(FILE)) with write.csv.",
        "mpx",
        rb"#(TYPE|VERSION|LAYERS|ACTORS)\b[^\n]*\n(?s:.*)#(EDGES|LAYERS|ACTOR)",
    ),
    (f"Pajek files are not read. {_TO_GRAPHML}", "net paj", rb"(?i)\*(vertices|network)\s"),
    (f"GML is not read. {_TO_GRAPHML}", "gml", rb"(?s)(Creator.{,200})?graph\s*\["),
    (f"JSON is not read. {_TO_GRAPHML}", "json", b""),
    ("Parquet and Feather are not read. Save the table as CSV.", "parquet feather", b"PAR1\x15"),
    ("SPSS and Stata files are not read. Save the table as CSV.", "sav dta", b""),
    ("This kind of spreadsheet is not read. Save the sheet as CSV.", "xls ods", b""),
    ("This kind of archive is not read. Unpack it first.", "7z rar zst", b""),
)


def start_of(path: str) -> bytes:
    """A file's first bytes, unless they or its name show a format that is not read."""
    if os.path.islink(path) and not os.path.exists(path):
        raise InputError(
            "It is a link to a file that is not there. In a DataLad or git-annex clone, fetch it "
            "with `datalad get`."
        )
    with compression.open_bytes(path) as file:
        start = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    for remedy, _, beginning in _FORMATS:
        if beginning and re.match(beginning, start):
            raise InputError(remedy)
    return start


def check_ending(path: str) -> None:
    for remedy, endings, _ in _FORMATS:
        if ending(path) in endings.split():
            raise InputError(remedy)


def ending(path: str) -> str:
    return os.path.splitext(compression.plain_name(path))[1][1:].lower()
