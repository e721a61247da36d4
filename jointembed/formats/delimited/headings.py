"""What a column holds, going by its heading."""

import re
from collections.abc import Container
from functools import lru_cache

from jointembed.errors import InputError, listing
from jointembed.formats.settings import ImportOptions

ENDS = "source", "target"
ID_HEADING = re.compile(
    r"(participant|subject|sub|scan|graph|vertex|vertices|node|roi|region|parcel|structure|area"
    r"|gene|channel)?s?[ _]?(id|name|label|index|number)?s?",
    re.IGNORECASE,
)

_VERTEX = r"(node|vertex|roi|region|gene|protein|id|v|var|x|user|person|actor|author|name|country)"
_ROLES = {
    "graph": r"(graph|layer|subject|sub|participant|network|scan|session)(id|name)?",
    "source": rf"{_VERTEX}?(source|src|from)({_VERTEX}|name)?|{_VERTEX}(1|a|i)|row",
    "target": rf"{_VERTEX}?(target|tgt|dst|dest|destination|to)({_VERTEX}|name)?"
    rf"|{_VERTEX}(2|b|j)|col|column",
    "weight": r"(edge)?(weights?|w|value|strength|count)",
}
# These name the ends only where none of the above does.
_OTHER_ENDS = {
    "source": r"(sender|caller|origin)(id|name)?",
    "target": r"(recipient|receiver|callee)(id|name)?",
}
_LETTER_PAIRS = ("i", "j"), ("u", "v"), ("u", "i")  # the last is JODIE's user and item
_SOURCE_WORDS = {"source", "src", "from", "sender", "caller", "origin", "orig", "start"}
_TARGET_WORDS = {"target", "dst", "to", "recipient", "receiver", "callee", "destination", "dest"}
_TARGET_WORDS |= {"end"}
_TIME = (
    r"(year|quarter|season|month|week|day|hour|period|epoch|wave|visit|round|window|frame|snapshot)"
    r"(id|no|number)?|(date|unix)?(time)?(stamp|point|step)?|ts?"
)
_TIME_WORDS = {"time", "timestamp", "date", "created"}
_DURATION_WORDS = {"dur", "duration", "length", "elapsed", "travel", "total", "mean", "avg"}

LAYER = (
    r"(edge|link)?(relation(ship)?|rel|predicate|interaction)?(type|kind)?"
    r"|(rel(ation)?|layer|session|run|trial|task|condition)(id)?"
)
MEASURE = r"(measure|metric|stat|statistic|modality|atlas|variable|band|units?)(name|type)?"
ITEM = r"(item|movie|product|book|song|artist|paper|article|event|group|pollinator|tag)(id)?"
ROW_ID = r"id|idx|index|key|(event|message|edge|row)id"
# What pandas, R and readr call the blank heading of row numbers, once they have read it.
UNNAMED = re.compile(r"(Unnamed[:.][ .]0|X(\.1)?|\.\.\.1)?")
TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?(\W*\(.*\))?:?", re.IGNORECASE)
_SUMMARY = re.compile(
    rf"{TOTAL.pattern}|(totals? .*|.* totals?|totale|gesamt|summe|sum"
    r"|overall|all( \w+)?|mean|average|median|std|st\.? ?dev):?",
    re.IGNORECASE,
)


@lru_cache(maxsize=2**12)  # files repeat one another's headings
def fits(pattern: str, heading: str) -> bool:
    """Whether the heading is that, in any letter case and with any punctuation."""
    word = spelt_plainly(heading)
    return bool(word and re.fullmatch(pattern, word))


def spelt_plainly(name: str) -> str:
    """What is left of a name when R has rewritten it.

    R turns punctuation into dots, puts an X before a name that begins with no letter, and makes
    `ï..` or `X.U.FEFF.` of a byte-order mark.
    """
    name = re.sub(r"^(ï\.\.|X\.U\.FEFF\.|X(?=[._]))", "", name)
    return re.sub(r"[\W_]", "", name.casefold())


def _columns_called(header: list[str], name: str) -> list[int]:
    """Those with that very heading, or else with another spelling of it."""
    exact = [at for at, heading in enumerate(header) if heading == name]
    pattern = ("x?" if name[:1].isdigit() else "") + spelt_plainly(name)
    return exact or [at for at, heading in enumerate(header) if fits(pattern, heading)]


def columns_for(header: list[str], role: str) -> list[int]:
    """Those whose headings suggest the role."""
    columns = [at for at, heading in enumerate(header) if fits(_ROLES[role], heading)]
    if columns or role not in _OTHER_ENDS:
        return columns
    plain = list(map(str.casefold, header))
    for pair in _LETTER_PAIRS:
        if set(pair) <= set(plain):
            return [plain.index(pair[role == "target"])]
    return [at for at, heading in enumerate(header) if fits(_OTHER_ENDS[role], heading)]


def column_of(names: list[str], role: str, options: ImportOptions) -> int | None:
    """The one that an option names, or else that is headed like the role."""
    stated = getattr(options, f"{role}_column")
    found = _columns_called(names, stated) if stated else columns_for(names, role)
    if len(found) > 1 and role in ("graph", "weight"):
        raise InputError(
            f"Each of the columns {listing(names[at] for at in found)} could be the {role}. "
            f"Choose one with --{role}-column."
        )
    return found[0] if len(found) == 1 else None


def words(heading: str) -> set[str]:
    """Those of src_ip, From Account or nameOrig."""
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", heading)}


def is_time(heading: str) -> bool:
    """Whether it may tell when, be it by a clock or by counting."""
    has_word = bool(words(heading) & _TIME_WORDS) and not is_duration(heading)
    return has_word or fits(_TIME, heading)


def is_date(heading: str) -> bool:
    """As are scan_date, StartDate and DOB."""
    return bool(words(heading) & {"date", "datetime", "datum", "dob"})


def is_duration(heading: str) -> bool:
    return bool(words(heading) & _DURATION_WORDS)


def tells_graphs_apart(heading: str) -> bool:
    return is_time(heading) or fits(LAYER, heading)


def is_summary(row: list[str], known: Container[str] = (), label: re.Pattern = _SUMMARY) -> bool:
    """Whether a row begins with Total, Mean or the like, and that is none of the `known` names."""
    first = next(filter(None, row), "")
    return bool(label.fullmatch(first)) and first.casefold() not in known


def are_reversed(first: str, second: str) -> bool:
    """Whether two ends are headed like dst_ip and src_ip."""
    one, other = words(first), words(second)
    return bool((one - other) & _TARGET_WORDS and (other - one) & _SOURCE_WORDS)


def starts_with_ids(header: list[str]) -> bool:
    """Whether the header is that of a table of subjects or regions."""
    ids = r"id|ursi|(participant|subject|sub|node|layer|roi|region|vertex)(id)?"
    if not header or not fits(ids, header[0]):
        return False
    is_weighted = len(header) <= 4 and fits(_ROLES["weight"], header[-1])
    return not is_weighted and not fits("neighbo.*", "".join(header[1:2]))
