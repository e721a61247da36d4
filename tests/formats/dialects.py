"""Random collections and tables, written as people write them."""

import csv
import io

import numpy as np
import pandas as pd

from tests.formats.samples import stack

NAMES = [
    lambda k: str(k),
    lambda k: str(k + 1),
    lambda k: str(1001 + 7 * k),
    lambda k: f"roi{k}",
    lambda k: f"Left area {k}",
    lambda k: f"area {k}, left",
    lambda k: f"#tag{k}" if k % 2 else f"user{k}",
    lambda k: f"Ward # {k}",
    lambda k: f'the "{k}"',
    lambda k: f"two\nlines {k}",
    lambda k: "abcdefghijklmnopqrstuvwxyz"[k] * 3,
]
HEADERS = ["source target weight", "from to w", "V1 V2 V3", "left right fibres", "i j value"]
LOG_HEADERS = ["source target time", "sender recipient date", "user friend at", "u i ts"]
TIMES = [
    lambda times: times.as_unit("s").asi8,
    lambda times: times.as_unit("ms").asi8,
    lambda times: times.strftime("%Y-%m-%d"),
    lambda times: times.strftime("%Y-%m-%dT%H:%M:%SZ"),
    lambda times: times.strftime("%d.%m.%Y %H:%M"),
    lambda times: times.strftime("%d %b %Y"),
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


class Dialect:
    def __init__(self, rng):
        self.separator = pick(rng, ",,;\t |")
        self.comma = self.separator != "," and rng.random() < 0.3
        self.quoting = pick(rng, [csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
        self.ending = pick(rng, ["\n", "\n", "\r\n"])
        self.above = pick(rng, [""] * 5 + ["\ufeff", "# made on Monday\n", "\n", "My study\n\n"])
        self.trailing = [""] * (self.separator != " " and rng.random() < 0.1)
        self.below = pick(rng, [""] * 4 + ["\n\n", self.separator * 2 + "\n"])

    def text(self, rows):
        file = io.StringIO()
        options = {"quoting": self.quoting, "lineterminator": self.ending}
        writer = csv.writer(file, delimiter=self.separator, **options)
        writer.writerows([*map(self._cell, row), *self.trailing] for row in rows)
        return self.above + file.getvalue() + self.below

    def _cell(self, cell):
        if isinstance(cell, str):
            return cell
        spelt = repr(float(cell)).removesuffix(".0")
        return spelt.replace(".", ",") if self.comma else spelt


def collection(rng):
    """The files by name, the graphs' matrices, and their vertices' names if the files have any."""
    n, layout = int(rng.integers(3, 13)), pick(rng, ["edges", "matrix", "multiplex"])
    values = stack(2, n, rng.integers(2**31), rng.random()) * pick(rng, [1, 1, 0.5, 1 / 7, 100])
    names, dialect = list(map(pick(rng, NAMES), range(n))), Dialect(rng)
    header, index, half = rng.random(3) < [0.6, 0.3, 0.5]
    if layout == "matrix":
        corner, index = pick(rng, [[""], [""], ["region"], []]) * bool(index), bool(index)
        sizes = range(1, n + 1) if half and rng.random() < 0.5 else [n] * n
        tables = [
            [[*corner, *names]] * bool(header)
            + [[names[k]] * index + list(x[k, : sizes[k]]) for k in range(n)]
            for x in values
        ]
        names = names if header or index else None
    else:
        heading = pick(rng, HEADERS).split()
        weighted = rng.random() < 0.7
        values = values if weighted else np.sign(values)
        tables = [
            [[names[i], names[j], x[i, j]][: 2 + weighted] for i, j in np.argwhere(marks)]
            for x, marks in zip(values, np.triu(values) if half else values, strict=True)
        ]
        heading = heading[: 2 + weighted]
        if layout == "multiplex":
            heading = ["layer", *heading]
            tables = [[[f"{k + 1}", *row] for k, rows in enumerate(tables) for row in rows]]
        if index and header:
            heading = ["", *heading]
            tables = [[[str(k), *row] for k, row in enumerate(rows)] for rows in tables]
        tables = [[heading] * bool(header) + rows for rows in tables]
    return {f"g{k}.txt": dialect.text(rows) for k, rows in enumerate(tables)}, values, names


def log(rng):
    """A log's text, its column of times, and the events' days, sources, targets and weights."""
    size, name = int(rng.integers(20, 60)), pick(rng, NAMES)
    times = pd.Timestamp("2021-03-13") + pd.to_timedelta(rng.integers(0, 9 * 86_400, size), "s")
    events = pd.DataFrame(rng.integers(0, 9, (size, 2)), columns=["source", "target"]).map(name)
    spelling, headings = pick(rng, TIMES), pick(rng, LOG_HEADERS).split()
    columns = dict(
        zip(headings, [events["source"], events["target"], spelling(times)], strict=True)
    )
    has_header, events["weight"] = rng.random() < 0.7, 1.0
    if has_header and rng.random() < 0.4:
        columns["weight"] = events["weight"] = rng.integers(1, 9, size) / 4
    if has_header and rng.random() < 0.4:
        columns["note"] = rng.choice(["ok", "a, b", '"hi"', "one\n# two"], size).tolist()
    order = sorted(columns) if has_header and headings[0] != "user" else list(columns)
    rows = [order] * has_header + [*zip(*(columns[heading] for heading in order), strict=True)]
    by_number = not has_header or rng.random() < 0.3
    time_column = order.index(headings[2]) + 1 if by_number else headings[2]
    return Dialect(rng).text(rows), time_column, events.assign(day=times.floor("D"))


def subjects(rng):
    """Graph ids, a table of subjects as text, and each graph's true age."""
    m = int(rng.integers(3, 12))
    numbers = rng.permutation(m + 2) * pick(rng, [1, 1, 7]) + pick(rng, [1, 101, 50001])
    spell = pick(rng, ["{}", "{:07d}", "sub-{:03d}", "S{}"])
    form = pick(
        rng, ["{id}", "{id}_conn", "Site_{site}_{id}", "{id}_{scan}_atlas", "{id}_ses-{scan}"]
    )
    scans = [(k, s) for k in range(m) for s in range(1, 2 + ("{scan}" in form))]
    ids = [form.format(id=spell.format(numbers[k]), site=k % 2 + 1, scan=s) for k, s in scans]
    ages, order = np.round(rng.uniform(18, 80, m + 2), 1), rng.permutation(m + 2)
    columns = {
        pick(rng, ["id", "SubjectID", "participant_id", "who"]): [spell.format(x) for x in numbers],
        "age": ages,
        "Visit": [str(x + 1) for x in rng.permutation(m + 2)],
        "site": [str(k % 2 + 1) for k in range(m + 2)],
    }
    headings = list(rng.permutation(list(columns)))
    rows = [headings, *([columns[name][k] for name in headings] for k in order)]
    if rng.random() < 0.4:
        base = rng.integers(2)
        rows = [[str(at - 1 + base) * bool(at), *row] for at, row in enumerate(rows)]
    return ids, Dialect(rng).text(rows), [ages[k] for k, _ in scans]
