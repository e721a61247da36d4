"""The strftime formats in which a date may be written, from one example."""

import re

from jointembed.formats.events import iso

ISO = "ISO8601"
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_NAMES = {
    name[:length]: code
    for names, codes in ((_MONTHS, ("%B", "%b")), (_DAYS, ("%A", "%a")))
    for name in names.split()
    for length, code in zip((None, 3), codes, strict=True)
}
_CLOCK = re.compile(
    r"(?<!\d)\d\d?:\d\d(?P<S>:\d\d)?(?:(?P<f>[.,])\d+)?(?:(?P<p> ?)[AaPp][Mm])?"
    r"(?:(?P<z> ?)(?:Z|[-+]\d\d:?\d\d))?"
)
# What the numbers of one or two digits are, by the parts of the date in their order.
_ORDERS = {
    "nnY": ["dm", "md"],
    "nnn": ["dmy", "mdy", "ymd"],
    "Ynn": ["md"],
    "nY": ["m"],
    "nbn": ["dy"],
    "bnn": ["dy"],
    "nbY": ["d"],
    "bnY": ["d"],
    "Ybn": ["d"],
    "bY": [""],
}
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def formats(cell: str) -> list[str]:
    """Several if the order of day, month and year is open; none if the cell is no date."""
    if re.fullmatch(r"(19|20)\d+", cell):
        return [_COMPACT[len(cell)]] if len(cell) in _COMPACT else []
    if iso.DATE.fullmatch(cell):
        return [ISO]
    if re.search(r"[%{}]|^[-+]?\d*[.,]\d+$", cell):  # 3.2020 is a number
        return []
    pattern = _CLOCK.sub(_clock, re.sub(r"(?i)(?<![a-z])[a-z]{3,}", _name, cell), 1)
    pattern = re.sub(r"\d+", lambda k: {1: "%n", 2: "%n", 4: "%Y"}.get(len(k[0]), "%?"), pattern)
    # A zone's name, such as CST, does not tell its offset.
    if re.search("[A-Za-z]", re.sub(r"%.|UTC|GMT|T(?=%[HI])| at ", "", pattern)):
        return []
    parts = "".join(re.findall(r"%([nYbB?])", pattern)).replace("B", "b")
    template = pattern.replace("%n", "%{}")
    return [template.format(*order) for order in _ORDERS.get(parts, ())]


def has_zone(format: str) -> bool:
    return bool(re.search(r"%z|Z|UTC|GMT|\+00:?00", format))


def _name(word: re.Match) -> str:
    return _NAMES.get(word[0].lower(), word[0])


def _clock(clock: re.Match) -> str:
    hours = "%H:%M" if clock["p"] is None else "%I:%M"
    rest = (f"{clock[code]}%{code}" for code in "fpz" if clock[code] is not None)
    seconds = ":%S" if clock["S"] else ""
    return hours + seconds + "".join(rest)
