"""Many ISO dates at once. They have few shapes, and so need not be looked at one by one."""

import re

import numpy as np
import pandas as pd

_CLOCK = r"[T ][\d:.]+ ?(Z|UTC|[-+][\d:]+)?"
DATE = re.compile(rf"\d{{4}}([-/]\d\d?([-/]\d\d?({_CLOCK})?)?|\d{{4}}{_CLOCK})")
ZONE = re.compile(r"[T ]\d[\d:.]* ?(Z|UTC|[-+]\d[\d:]*)$")
_USUAL = re.compile(rb"(0000-00-00(?:[T ]00:00(?::00(?:\.0{1,9})?)?)?)( ?(Z|UTC|-00:?00|-00))?\n")
_SHAPE = bytes.maketrans(b"123456789+", b"000000000-")


def microseconds(cells: np.ndarray, zoned: bool) -> np.ndarray:
    """Since 1970, as datetime64. NaT for what is invalid, or has a zone against the rule."""
    content = "\n".join([*cells.tolist(), ""]).encode()
    shapes, width = content.translate(_SHAPE), content.index(b"\n") + 1
    usual = _USUAL.fullmatch(shapes[:width])
    if usual and bool(usual[2]) == zoned and shapes == usual[0] * len(cells):
        try:
            return _of_one_shape(np.frombuffer(content, np.uint8).reshape(-1, width), len(usual[1]))
        except ValueError:  # pandas will tell which
            pass
    if shapes.count(b"\n") > len(cells):
        return microseconds(np.array([cell.replace("\n", " ") for cell in cells], object), zoned)
    positions, kinds = pd.factorize(np.array(shapes.split(b"\n")[:-1], object))
    kinds = [kind.decode().strip() for kind in kinds]
    fits = np.array([bool(DATE.fullmatch(k)) and bool(ZONE.search(k)) == zoned for k in kinds])
    if b"UTC" in shapes or b" \n" in shapes or b"\n " in shapes:
        cells = np.array([re.sub(" ?UTC", "Z", cell.strip()) for cell in cells], object)
    cells = np.where(fits[positions], cells, "")
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce", cache=False)
    return dates.as_unit("us").tz_localize(None).to_numpy()


def _of_one_shape(characters: np.ndarray, length: int) -> np.ndarray:
    """From (date, character). The zones begin at `length`, and pandas is slow to read them."""
    clocks = np.ascontiguousarray(characters[:, :length]).view(f"S{length}")[:, 0]
    dates, zones = clocks.astype("M8[us]"), np.zeros((len(clocks), 8), np.uint8)
    zones[:, : characters.shape[1] - length - 1] = characters[:, length:-1]
    positions, distinct = pd.factorize(zones.view(np.int64)[:, 0])
    midnights = (pd.Timestamp(f"1970-01-01 00:00{k.decode()}") for k in distinct.view("S8"))
    return dates + np.array([each.value // 1000 for each in midnights], "m8[us]")[positions]
