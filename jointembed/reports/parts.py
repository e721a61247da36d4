"""What a section of the page is made of."""

import base64
import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

_MOST_ROWS = 60
_MOST_COLUMNS = 16
_WIDE_INCHES = 6
_MOST_SVG_CELLS = 500_000
_SVG_DPI = 130  # of the parts that are rasterised
_JPEG: dict[str, Any] = {"format": "jpeg", "dpi": 160, "pil_kwargs": {"quality": 85}}
_PRINT_DPI = 300
# Text stays text, which can be edited; journals refuse PDF's Type 3 fonts.
_TEXT: Any = {"svg.fonttype": "none", "svg.hashsalt": "same ids every time", "pdf.fonttype": 42}
# With no date, and with the mark by which --overwrite knows a file as ours.
_METADATA: dict[str, dict[str, Any]] = {
    "svg": {"Creator": "jointembed", "Date": None},
    "pdf": {"Creator": "jointembed", "CreationDate": None},
    "png": {"Software": "jointembed"},
}
_saving = threading.Lock()  # how SVG is written is a global setting


@dataclass(frozen=True)
class Picture:
    figure: Figure
    heading: str
    caption: str = ""

    @property
    def wide(self) -> bool:
        return self.figure.get_figwidth() > _WIDE_INCHES

    @property
    def pixels(self) -> int:
        return round(96 * self.figure.get_figwidth())

    @property
    def url(self) -> str:
        """The picture itself: if light, as SVG, whose text a browser draws in any script."""
        cells = sum(np.prod(image.get_size()) for ax in self.figure.axes for image in ax.images)
        light, content = cells <= _MOST_SVG_CELLS, io.BytesIO()
        with _text_as_text():
            if light:
                # `savefig` would draw it twice, the first time only to lay it out.
                self.figure.set_dpi(_SVG_DPI)
                FigureCanvasSVG(self.figure).print_svg(content, metadata={"Date": None})
            else:
                self.figure.savefig(content, **_JPEG)
        kind = "svg+xml" if light else "jpeg"
        data = _clips_numbered(content.getvalue()) if light else content.getvalue()
        return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"

    def file(self, kind: str) -> bytes:
        """For print, as svg, pdf or png."""
        content = io.BytesIO()
        with _text_as_text():
            self.figure.savefig(content, format=kind, dpi=_PRINT_DPI, metadata=_METADATA[kind])
        return content.getvalue()


@contextmanager
def _text_as_text() -> Iterator[None]:
    with _saving, matplotlib.rc_context(_TEXT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def _clips_numbered(svg: bytes) -> bytes:
    """Their ids are hashes of coordinates, whose last bits differ from one layout to the next."""
    for number, name in enumerate(re.findall(rb'<clipPath id="(\w+)"', svg)):
        svg = svg.replace(name, b"clip%d" % number)
    return svg


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    heading: str
    caption: str = ""
    wide: bool = False

    @property
    def shown(self) -> pd.DataFrame:
        return self.frame.iloc[:_MOST_ROWS, :_MOST_COLUMNS]

    @property
    def numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.shown.dtypes]


class Finding(NamedTuple):
    """For the top of the page: one sentence that answers a question, and those that support it."""

    answer: str
    evidence: Sequence[str] = ()


@dataclass
class Section:
    heading: str
    lines: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)  # the headline numbers, by name
    parts: list[Picture | Table] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)  # its sentences of the methods paragraph


class Page(NamedTuple):
    """What a section may know of the rest of its page."""

    results: list[xr.Dataset]
    colors: tuple[str, ...]  # the covariates that the user asked to colour by
    glass_brain: bool = False


def cell(value: Any, most: int = 300) -> str:
    """Any value as short text."""
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        digits = ",.0f" if 1e3 <= abs(value) < 1e9 else ".4g"
        return "–" if np.isnan(value) else format(value, digits)
    if isinstance(value, list):
        value = ", ".join(map(str, value)) or None
    text = "–" if value is None else str(value)
    return text if len(text) <= most else f"{text[:most]}…"
