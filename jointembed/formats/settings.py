"""Options of `import`."""

import re
from collections.abc import Mapping
from datetime import date
from itertools import chain
from numbers import Number
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator, model_validator

from jointembed.errors import InputError
from jointembed.settings import COMMA_SEPARATED, REPEATABLE, PathText, Settings, Where

Format = Literal[
    "edgelist",
    "matrix",
    "triangle",
    "strict-triangle",
    "multiplex",
    "extended-multiplex",
    "graphml",
    "gexf",
    "cifti",
    "mtx",
    "npy",
    "npz",
    "mat",
    "netcdf",
    "zarr",
]


def _as_word(value: Any) -> Any:
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else value


# Python and job files may give these as True and False.
YesNo = Annotated[Literal["yes", "no"] | None, BeforeValidator(_as_word)]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, Number | date) else value


# Text that Python and job files may give as a number or a date.
Spelt = Annotated[str, BeforeValidator(_as_text)]

_ONLY_FOR_EVENTS = "time_unit", "time_format", "time_zone", "origin", "max_bins", "overlap"
# Options that a log of events does not take, each with the one value that it implies anyway.
_NOT_FOR_EVENTS = {
    "covariates": None,
    "id_pattern": None,
    "variable": None,
    "graph_axis": None,
    "flattened": None,
    "graph_column": None,
    "symmetrize": "sum",
    "repeats": "sum",
    "format": "edgelist",
    "empty_vertices": "isolated",
}
_NOT_FOR_TIMESERIES = (
    "every",
    "directed",
    "symmetrize",
    "repeats",
    "flattened",
    "bipartite",
    "graph_column",
    "source_column",
    "target_column",
    "weight_column",
    "missing_ends",
    "empty_vertices",
)
_ONLY_SQUARE = ("triangle", "strict-triangle", "extended-multiplex", "cifti")
# The option that gives each kind of graph but the undirected.
_OPTION_OF_KIND = {"directed": "--directed", "bipartite": "--bipartite yes"}
BIPARTITE_HINT = "If its rows and columns are different vertices, add --bipartite yes."


def option_for(wanted: str, present: str, words: tuple[str, str] = ("with", "without")) -> str:
    """How to import graphs of the `present` kind as the `wanted` one, as in "with --directed"."""
    if wanted == "undirected" or present == "bipartite":
        return f"{words[1]} {_OPTION_OF_KIND[present]}"
    return f"{words[0]} {_OPTION_OF_KIND[wanted]}"


class ImportOptions(Settings):
    """How to read the sources."""

    covariates: PathText | None = Field(
        None, description="A table (CSV, TSV, xlsx, Stata or SPSS) with a row for each subject."
    )
    id_column: str | None = Field(
        None, description="The covariates' column of ids, if unclear; 'none' joins in order."
    )
    id_pattern: str | None = Field(
        None,
        description="A regular expression to find in each file name. Its group 'id', else the "
        "whole match, is the graph's id; other named groups become covariates.",
    )
    missing: Annotated[tuple[str, ...], COMMA_SEPARATED] = Field(
        (), description="Marks of a missing covariate besides n/a and the like, such as -999."
    )
    vertices: PathText | None = Field(
        None, description="A table that declares the vertices: their order, names and attributes."
    )
    format: Format | None = Field(None, description="By default, told from each file.")
    timeseries: bool = Field(
        False, description="The files hold each region's signal over time: make their correlations."
    )
    time_axis: Literal["rows", "columns"] | None = Field(
        None, description="Where time runs in those files, if their labels and lengths do not tell."
    )
    variable: str | None = Field(
        None, description="The array to read in a file that has several; * matches several."
    )
    symmetrize: Literal["mean", "max", "sum"] | None = Field(
        None, description="How to combine the two directions of an edge, and repeated edges."
    )
    directed: bool = Field(
        False, description="Keep each edge's direction: from row or source, to column or target."
    )
    repeats: Literal["mean", "max", "sum"] | None = Field(
        None, description="How to combine an edge that is listed several times; sum counts them."
    )
    graph_axis: Literal["first", "last"] | None = Field(
        None,
        description="The axis that counts graphs in a cubic or bipartite stack, or scans in any.",
    )
    flattened: Literal["full", "upper", "lower", "upper-diagonal", "lower-diagonal"] | None = Field(
        None, description="Each row is one graph: the whole matrix or this triangle, row by row."
    )
    separator: Literal["comma", "semicolon", "tab", "bar", "space"] | None = Field(
        None, description="What stands between the cells of text files."
    )
    skip_lines: int | None = Field(None, ge=0, description="Lines to pass over at a file's top.")
    comments: YesNo = Field(None, description="Whether # and % begin comments, and not names.")
    header: YesNo = Field(None, description="Whether text files start with a row of names.")
    row_names: YesNo = Field(None, description="Whether their first column names the rows.")
    bipartite: YesNo = Field(
        None,
        description="Whether sources and targets, or rows and columns, are two sets of vertices.",
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark of the weights, where that is unclear."
    )
    graph_column: Spelt | None = Field(None, description="A multiplex table's column of graph ids.")
    source_column: Spelt | None = Field(None, description="The column of each edge's first vertex.")
    target_column: Spelt | None = Field(
        None, description="The column of each edge's second vertex."
    )
    weight_column: Spelt | None = Field(
        None, description="The column or GraphML attribute of weights; 'none' makes them all 1."
    )
    missing_ends: Literal["drop", "keep"] | None = Field(
        None, description="Leave out rows that lack a source or target, or take NA for a name."
    )
    time_column: Spelt | None = Field(
        None, description="The column of each event's time, in a log. It goes with --every."
    )
    every: Spelt | None = Field(
        None, description="Make a graph for each 1y, 1mo, 1w, 1d, 1h, 15min, 30s, or plain number."
    )
    time_unit: Literal["s", "ms", "us", "ns", "serial", "number"] | None = Field(
        None,
        description="That of Unix times; 'serial' for a spreadsheet's days; 'number' for no dates.",
    )
    time_format: str | None = Field(
        None, description="How dates are written, as in '%d/%m/%Y %H:%M', where that is unclear."
    )
    time_zone: str | None = Field(
        None, description="The zone whose clock the bins follow, as in Europe/Paris; else UTC."
    )
    origin: Spelt | None = Field(
        None, description="A date or number at which some bin begins. Weeks begin on Monday."
    )
    max_bins: int | None = Field(
        None, ge=1, le=2**26, description="Allow this many bins, even if nearly all are empty."
    )
    overlap: Literal["drop", "keep"] | None = Field(
        None, description="Count an event that two logs have once, or once for each."
    )
    name_attribute: str | None = Field(
        None, description="The GraphML or GEXF attribute of vertex names; 'none' keeps the ids."
    )
    match_vertices: Literal["exact", "loose", "position"] | None = Field(
        None,
        description="Match vertices by their labels as written, in any spelling, or by position.",
    )
    allow_mixed: bool = Field(
        False, description="Import files together that seem to differ in measure, unit or atlas."
    )
    drop_unlisted: bool = Field(
        False, description="Leave out the vertices that --vertices does not list, such as padding."
    )
    empty_vertices: Literal["isolated", "missing"] | None = Field(
        None, description="What a vertex is in a graph where it has no edge; by default isolated."
    )
    storage: Literal["auto", "dense", "sparse"] = Field(
        "auto", description="Store every pair, or only the edges."
    )
    chunk_size: int | None = Field(None, ge=1, description="Graphs in each stored chunk.")
    where: Where = ()
    append: bool = Field(False, description="Add the graphs to the collection at the output.")

    @property
    def absent_is_missing(self) -> bool:
        """Whether a vertex without edges in a graph was not measured there."""
        return self.timeseries or self.empty_vertices == "missing"

    @property
    def two_sided(self) -> bool:
        """Whether the graphs are stated to be bipartite."""
        return self.bipartite == "yes"

    @field_validator("id_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"'id_pattern' is not a regular expression: {error}.") from None
        return pattern

    @field_validator("every")
    @classmethod
    def _is_a_width(cls, every: str | None) -> str | None:
        if every is not None:
            from jointembed.formats.bins import parse_every  # pandas would slow --help

            parse_every(every)
        return every

    @field_validator("time_zone")
    @classmethod
    def _is_a_zone(cls, zone: str | None) -> str | None:
        if not zone:
            return zone
        try:
            return "UTC" if zone.upper() == "UTC" else ZoneInfo(zone).key
        except (KeyError, ValueError, OSError):
            raise ValueError(
                f"There is no time zone '{zone}'. Name one like Europe/Paris or America/New_York."
            ) from None

    @model_validator(mode="after")
    def _suits_events(self) -> Self:
        if bool(self.time_column) != bool(self.every):
            raise ValueError(
                "'time_column' and 'every' go together, as in --time-column 3 --every 1d."
            )
        if not self.every:
            stray = [name for name in _ONLY_FOR_EVENTS if getattr(self, name)]
            if stray:
                raise ValueError(
                    f"'{stray[0]}' goes with 'time_column' and 'every'. Give those too."
                )
            return self
        for name, implied in _NOT_FOR_EVENTS.items():
            if getattr(self, name) not in (None, implied):
                message = (
                    f"'{name}' does not go with 'every', which adds up the events of each bin. "
                    "Leave it out."
                )
                if name == "covariates":
                    message += " The analyses take it."
                raise ValueError(message)
        if self.time_unit and self.time_format:
            raise ValueError("'time_unit' is for numbers and 'time_format' for dates. Give one.")
        if self.append and self.where:
            raise ValueError("'where' would leave gaps in the series that 'append' extends.")
        return self

    @model_validator(mode="after")
    def _suits_timeseries(self) -> Self:
        if self.time_axis and not self.timeseries:
            raise ValueError("'time_axis' goes with 'timeseries'. Give that too.")
        stray = [
            name for name in _NOT_FOR_TIMESERIES if getattr(self, name) not in (None, False, "no")
        ]
        if self.timeseries and stray:
            raise ValueError(
                f"'{stray[0]}' does not go with 'timeseries', which makes one correlation matrix "
                "of each scan. Leave it out."
            )
        return self

    @model_validator(mode="after")
    def _has_its_table(self) -> Self:
        if (self.id_column or self.missing) and not self.covariates:
            raise ValueError("'id_column' and 'missing' describe 'covariates'. Give that too.")
        if self.drop_unlisted and not self.vertices:
            raise ValueError("'drop_unlisted' goes with 'vertices'. Give that too.")
        return self

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if self.directed and self.symmetrize:
            raise ValueError(
                "'directed' keeps the directions that 'symmetrize' would merge. Give one of them. "
                f"To combine only repeated edges, add --repeats {self.symmetrize} to --directed."
            )
        if self.directed and self.flattened not in (None, "full"):
            raise ValueError(
                f"The order '{self.flattened}' is a triangle, which has no directions. Leave out "
                "'directed', or save the whole matrices."
            )
        if self.two_sided and (self.flattened or self.format in _ONLY_SQUARE):
            layout = "flattened" if self.flattened else self.format
            raise ValueError(
                f"'{layout}' is for graphs whose rows and columns are the same vertices. Save "
                "bipartite graphs as whole matrices, or as lists of edges."
            )
        return self


class ImportSettings(ImportOptions):
    """The options, with the sources themselves."""

    source: Annotated[tuple[PathText, ...], REPEATABLE] = Field(
        min_length=1, description="Files, folders or globs."
    )

    def input_files(self) -> dict[str, list[str]]:
        from jointembed.formats.sources import find_files  # pandas would slow --help

        tables = super().input_files()
        sources = tables.pop("source")
        files, _ = find_files(sources, list(chain(*tables.values())), self)
        return tables | {"source": files}

    def check_job(self, stages: Mapping[str, Any]) -> None:
        if self.append:
            raise InputError(
                "A job makes its collection anew. List every file in 'source' instead."
            )
