"""What a result says, in a form that both the terminal and the page can show.

Each kind of result has one `narrate` function, in `analyses/<folder>/narration.py`, which gives a
`Section`. `reports.terminal` and `reports.page` lay that out, and add no words about the result.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import xarray as xr

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Finding(NamedTuple):
    """One sentence that answers a question, and those that support it."""

    answer: str
    evidence: Sequence[str] = ()
    details: Sequence[str] = ()  # further evidence, which the terminal leaves out
    page_only: bool = False  # for one that only sums up the section's facts


@dataclass(frozen=True)
class Table:
    """Its index is not shown. Numbers stay numbers, and each renderer formats them."""

    frame: pd.DataFrame
    heading: str
    caption: str = ""
    wide: bool = False  # whether it takes both columns of the page
    terminal_rows: int | None = 20  # the most that the terminal shows, or None for all
    long_cells: bool = False  # if so, the terminal gives each cell a line of its own


@dataclass(frozen=True)
class Picture:
    figure: "Figure"
    heading: str
    caption: str = ""


class Page(NamedTuple):
    """What a section's details may know of the rest of their page."""

    results: list[xr.Dataset]
    colors: tuple[str, ...] = ()  # the covariates that the user asked to colour by
    glass_brain: bool = False


def _no_details(page: Page) -> list[Picture | Table]:
    return []


@dataclass
class Section:
    """All that is said of one collection or result."""

    heading: str  # two or three words, for the page's contents
    title: str = ""  # the terminal's first line, unless a finding says well enough what this is
    _: KW_ONLY

    # Both the terminal and the page show these, in this order.
    findings: list[Finding] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)  # short lines, as on the sample and settings
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on how to read the tables

    # Only the terminal shows what to type next, since a page is passed on to other readers.
    hints: list[str] = field(default_factory=list)

    # Only the page shows these.
    key_numbers: dict[str, Any] = field(default_factory=dict)  # in large type, by name
    methods: list[str] = field(default_factory=list)  # sentences of the methods paragraph
    # Pictures and further tables. This is a function so that the terminal does not pay for them.
    details: Callable[[Page], Iterable[Picture | Table]] = _no_details
