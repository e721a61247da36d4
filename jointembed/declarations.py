"""How a result's variables are declared.

Each kind of result lists its own in `analyses/<folder>/variables.py`. That one list checks every
result that is made, names the variables for plain xarray, chooses the columns of the CSV form and
the scores of a sweep, and is the source of `docs/results.md`.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Variable:
    """One data variable of a result.

    `dims` is written as in "graph, component", and is empty for a single number. A dimension that
    only some results have ends in "?". A name that takes unrelated dimensions in different results
    is declared once for each.
    """

    name: str
    dims: str
    meaning: str  # a short phrase with no full stop, since xarray also labels axes with it
    _: KW_ONLY
    when: str = ""  # which results have it, as in "if directed"; empty if all do
    note: str = ""  # further sentences, for the manual alone
    csv: bool = False  # whether it is a column of the CSV form
    score: bool = False  # whether a sweep keeps its mean

    @property
    def dim_names(self) -> list[str]:
        return [dim.rstrip("?") for dim in self._written_dims]

    def allows(self, dims: Iterable[Hashable]) -> bool:
        required = {dim for dim in self._written_dims if not dim.endswith("?")}
        return required <= set(dims) <= set(self.dim_names)

    @property
    def _written_dims(self) -> list[str]:
        return self.dims.replace(",", " ").split()


@dataclass(frozen=True)
class Attribute:
    """An attribute of a result that users read. Other attributes need no declaration."""

    name: str
    meaning: str
    _: KW_ONLY
    when: str = ""
    score: bool = False


class DeclarationError(AssertionError):
    """A result differs from its declaration. That is a fault of jointembed, and not of its user."""


def annotated(result: "xr.Dataset", declared: Sequence[Variable]) -> "xr.Dataset":
    """The result, checked against its declaration, with a `long_name` on each data variable.

    Coordinates are not checked, because users' covariates are among them.
    """
    lacking = {variable.name for variable in declared if not variable.when} - set(result.variables)
    if lacking:
        raise DeclarationError(f"The result lacks the declared variables {sorted(lacking)}.")
    result = result.copy()  # it may share variables with the result that it was made from
    for name, values in result.data_vars.variables.items():
        values.attrs = values.attrs | {"long_name": _meaning(name, values.dims, declared)}
    return result


def _meaning(name: Hashable, dims: Sequence[Hashable], declared: Sequence[Variable]) -> str:
    for variable in declared:
        if variable.name == name and variable.allows(dims):
            return variable.meaning
    raise DeclarationError(f"No variable '{name}' with the dimensions {dims} is declared.")
