"""A figure as bytes: for the page, or as a file for print."""

import base64
import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

# A figure whose matrices have more cells becomes a JPEG. More keeps text sharp, in a larger page.
_MOST_SVG_CELLS = 500_000
_SVG_DPI = 130  # of the parts that are rasterised
_JPEG_DPI = 160
_JPEG_QUALITY = 85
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


def data_url(figure: Figure) -> str:
    """The picture itself, as a URL: if light, as SVG, whose text a browser draws in any script."""
    cells = sum(np.prod(image.get_size()) for ax in figure.axes for image in ax.images)
    if cells <= _MOST_SVG_CELLS:
        return f"data:image/svg+xml;base64,{base64.b64encode(_svg(figure)).decode()}"
    return f"data:image/jpeg;base64,{base64.b64encode(_jpeg(figure)).decode()}"


def for_print(figure: Figure, file_format: str) -> bytes:
    """The contents of an svg, pdf or png file."""
    content = io.BytesIO()
    with _text_as_text():
        figure.savefig(content, format=file_format, dpi=_PRINT_DPI, metadata=_METADATA[file_format])
    return content.getvalue()


def _svg(figure: Figure) -> bytes:
    content = io.BytesIO()
    with _text_as_text():
        # `savefig` would draw it twice, the first time only to lay it out.
        figure.set_dpi(_SVG_DPI)
        FigureCanvasSVG(figure).print_svg(content, metadata={"Date": None})
    svg = content.getvalue()
    # The ids of clip paths are hashes of coordinates, whose last bits differ from run to run.
    for number, name in enumerate(re.findall(rb'<clipPath id="(\w+)"', svg)):
        svg = svg.replace(name, b"clip%d" % number)
    return svg


def _jpeg(figure: Figure) -> bytes:
    content = io.BytesIO()
    with _text_as_text():
        figure.savefig(content, format="jpeg", dpi=_JPEG_DPI, pil_kwargs={"quality": _JPEG_QUALITY})
    return content.getvalue()


@contextmanager
def _text_as_text() -> Iterator[None]:
    with _saving, matplotlib.rc_context(_TEXT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield
