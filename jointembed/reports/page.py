"""Sections as one self-contained HTML page. `page.html` is its template."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from jointembed import progress
from jointembed.reports import images
from jointembed.reports.section import Picture, Section, Table
from jointembed.reports.wording import cell
from jointembed.store.ownership import HTML_MARK
from jointembed.version import __version__

# A table is cut to this size. Larger shows more, and makes a heavier page.
_MOST_ROWS = 60
_MOST_COLUMNS = 16
_MOST_ROWS_IN_VIEW = 25  # a longer table scrolls in a box
_MOST_UNBROKEN_LETTERS = 26  # a cell with more may take several lines
_COLUMN_INCHES = 6  # a wider figure takes both columns
_CSS_PIXELS_PER_INCH = 96


@dataclass(eq=False)
class Entry:
    """A section on the page, with what the page adds about its subject."""

    name: str  # of the subject's file
    section: Section
    parts: list[Picture | Table]  # the section's tables and details
    rank: int  # findings of a lower rank are listed first
    warnings: list[str]
    record: dict[str, Any]  # the settings and the origin of the subject


def render(title: str, entries: Sequence[Entry], methods: Sequence[str]) -> str:
    loader = jinja2.PackageLoader("jointembed.reports", "")
    jinja = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    jinja.tests["picture"] = lambda part: isinstance(part, Picture)
    jinja.tests["long"] = lambda frame: len(frame) > _MOST_ROWS_IN_VIEW
    jinja.tests["prose"] = lambda value: len(cell(value)) > _MOST_UNBROKEN_LETTERS
    jinja.filters.update(
        cell=cell,
        rounded=_rounded,
        pixels=_pixels,
        is_wide=_is_wide,
        top_left=_top_left,
        numeric_columns=_numeric_columns,
    )
    return jinja.get_template("page.html").render(
        title=title,
        entries=entries,
        urls=_data_urls(pictures_of(entries)),
        methods=methods,
        mark=HTML_MARK,
        version=__version__,
    )


def pictures_of(entries: Sequence[Entry]) -> list[Picture]:
    """In the order in which the page numbers them."""
    return [part for entry in entries for part in entry.parts if isinstance(part, Picture)]


def _data_urls(pictures: list[Picture]) -> list[str]:
    urls = []
    for picture in pictures:
        urls.append(images.data_url(picture.figure))
        progress.report("figures", len(urls), len(pictures))
    return urls


def _rounded(value: Any) -> Any:
    """A key number, to three digits. A fourth keeps a p-value of 0.05001 from reading as 0.05."""
    if isinstance(value, float) and abs(value) < 100 and f"{value:.3g}" != "0.05":
        return float(f"{value:.3g}")
    return value


def _pixels(figure: Figure) -> int:
    return round(_CSS_PIXELS_PER_INCH * figure.get_figwidth())


def _is_wide(part: Picture | Table) -> bool:
    if isinstance(part, Table):
        return part.wide
    return part.figure.get_figwidth() > _COLUMN_INCHES


def _top_left(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:_MOST_ROWS, :_MOST_COLUMNS]


def _numeric_columns(frame: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]
