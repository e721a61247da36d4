"""One vertex under several spellings: in another letter case, or as a program has rewritten it.

R's `make.names` turns `Left-Amygdala` into `Left.Amygdala`, and `1001` into `X1001`. A spreadsheet
turns the gene `SEPT2` into the date `2-Sep`, and keeps 15 digits of a long number. People add full
stops.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_MONTH = f"({'|'.join(_MONTHS)})"
_LIKE_A_DATE = re.compile(rf"{_MONTH}(?:t|c|ch|il|e|y)?[- ]?(\d\d?)")
# Only such a name can have been rewritten. Most files have none, and need no further search.
_MAY_BE_REWRITTEN = re.compile(rf"\.|^x[\d_]|^\d\d?-{_MONTH}$|^{_MONTH}-\d\d$|^\d{{15,}}0$")
_DATE_CELL = re.compile(r"\d{4}-(0[1-9]|1[0-2])-(\d\d)( 00:00:00)?")  # as an xlsx file holds 2-Sep
_DIGITS_KEPT = 15


def as_r_name(name: str) -> str:
    """What R makes of a column's name when it reads a table."""
    dotted = re.sub(r"[^\w.]", ".", name)
    return dotted if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{dotted}"


def are_numbered_by_r(names: Iterable[str]) -> bool:
    """Whether R has put X before numbers: some are like X101, and none is like 101 or Y101."""
    starts = {re.sub(r"\d", "0", name[:2]) for name in names}
    return "X0" in starts and not any(re.match(r"0|[^X]0", start) for start in starts)


def usual(names: Collection[str]) -> dict[str, str]:
    """For each name, the one that it may stand for: its original, in the first case that occurs."""
    first_spelling: dict[str, str] = {}
    for name in names:
        first_spelling.setdefault(_folded(name), name)
    for rewritten, original in _originals(first_spelling, first_spelling).items():
        first_spelling[rewritten] = first_spelling[original]
    return {name: first_spelling[_folded(name)] for name in names}


def lookup(used: Iterable[str], names: Iterable[str]) -> dict[str, int]:
    """The position among `names` of each used name that is there, in any spelling if clear."""
    exact = {name: position for position, name in enumerate(names)}
    position_of = {name: exact.get(name, -1) for name in used}
    unknown = {name: _folded(name) for name, position in position_of.items() if position < 0}
    if not unknown:
        return position_of

    n_spellings = Counter(_folded(name) for name in exact)
    known = {_folded(name): at for name, at in exact.items() if n_spellings[_folded(name)] == 1}
    folded = set(unknown.values())
    # Either the graphs or the table may have been through the other program.
    known_as = _originals(folded, known)
    known_as |= {original: rewritten for rewritten, original in _originals(known, folded).items()}
    for name, key in unknown.items():
        position_of[name] = known.get(key, known.get(known_as.get(key, key), -1))
    return {name: position for name, position in position_of.items() if position >= 0}


def _folded(name: str) -> str:
    """In lower case, and with one form of each letter, where Unicode has wide or composed ones."""
    return unicodedata.normalize("NFKC", name).casefold()


def _originals(names: Iterable[str], candidates: Iterable[str]) -> dict[str, str]:
    """The names that are rewritten from exactly one of the candidates. All are in lower case."""
    suspects = defaultdict(list)
    for name in names:
        if date := _DATE_CELL.fullmatch(name):
            suspects[f"{date[2]}-{_MONTHS[int(date[1]) - 1]}"].append(name)
        elif _MAY_BE_REWRITTEN.search(name):
            suspects[name].append(name)
    if not suspects:
        return {}
    found = defaultdict(list)
    for candidate in candidates:
        for form in suspects.keys() & set(_rewritten_forms(candidate)) - {candidate}:
            for name in suspects[form]:
                found[name].append(candidate)
    return {form: originals[0] for form, originals in found.items() if len(originals) == 1}


def _rewritten_forms(name: str) -> list[str]:
    forms = [_folded(as_r_name(name)), f"{name}."]
    if date := _LIKE_A_DATE.fullmatch(name):
        month, day = date[1], int(date[2])
        forms += [f"{day}-{month}", f"{day:02}-{month}", f"{month}-{day:02}"]
    if name.isdecimal() and len(name) > _DIGITS_KEPT:
        forms.append(name[:_DIGITS_KEPT].ljust(len(name), "0"))
    return forms
