"""What a result says, in a form that both the terminal and the page can show.

Each kind of result has one `narrate` function, in `analyses/<folder>/narration.py`, which gives a
`Section`. `reports.terminal` and `reports.page` lay that out, and add no words about the result.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import xarray as xr

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHORT_ROWS = 5  # of a short table; more would push the finding off the screen


class Finding(NamedTuple):
    """One sentence that answers a question, and those that support it."""

    answer: str
    evidence: Sequence[str] = ()  # with the weightiest first, since a job prints only two
    details: Sequence[str] = ()  # further evidence, for the page and for `--details`
    caveats: Sequence[str] = ()  # without these the answer would mislead, so they always show
    page_only: bool = False  # for one that only sums up the section's facts

    @property
    def sentences(self) -> list[str]:
        """All that follow the answer."""
        return [*self.evidence, *self.details, *self.caveats]


@dataclass(frozen=True)
class Table:
    """Its index is not shown. Numbers stay numbers, and each renderer formats them."""

    frame: pd.DataFrame
    heading: str
    caption: str = ""
    wide: bool = False  # whether it takes both columns of the page
    terminal_rows: int | None = 20  # the most that the terminal shows, or None for all
    long_cells: bool = False  # if so, the terminal gives each cell a line of its own

    def shortened(self, *columns: str, rows: int = SHORT_ROWS) -> "Table":
        """Its first rows, in those of the `columns` that it has, or else in all."""
        kept = [name for name in self.frame if name in columns or not columns]
        return replace(self, frame=self.frame[kept], terminal_rows=rows)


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

    # Both the terminal and the page show these, in this order. A job's summary has no facts.
    findings: list[Finding] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)  # short lines, as on the model and settings
    design: list[str] = field(default_factory=list)  # what was assumed, guessed or left out

    # The page and `--details` show these. Otherwise the terminal has only the `short_table`.
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on how to read the tables
    short_table: Table | None = None  # the gist of one of the tables

    # Only the terminal shows what to type next, since a page is passed on to other readers.
    hints: list[str] = field(default_factory=list)

    # Only the page shows these.
    key_numbers: dict[str, Any] = field(default_factory=dict)  # in large type, by name
    methods: list[str] = field(default_factory=list)  # sentences of its paragraph of methods
    # Pictures and further tables. This is a function so that the terminal does not pay for them.
    details: Callable[[Page], Iterable[Picture | Table]] = _no_details
