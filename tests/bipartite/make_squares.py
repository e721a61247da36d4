"""Writes squares.tar.xz: bipartite graphs as format 2 stored them, and two fits of them.

Run it with the code of the release deb55c1, as tests/released/make.py shows.
"""

import contextlib
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import jointembed as je

ARCHIVE = Path(__file__).resolve().with_name("squares.tar.xz")


def write_logs():
    """The second brings a new user, who sorts first, and a new item."""
    random = np.random.RandomState(0)
    for name, days, users, items in (
        ("first", range(8), [1, 2, 3, 4], [1, 2, 3]),
        ("second", range(8, 12), [0, 1, 2, 3, 4], [1, 2, 3, 7]),
    ):
        columns = {"time": days, "source": users, "target": items}
        events = pd.DataFrame({key: random.choice(values, 150) for key, values in columns.items()})
        events.to_csv(f"{name}.csv", index=False)


def write_stores():
    log = {"time_column": "time", "every": "1", "time_unit": "number", "bipartite": "yes"}
    je.import_graphs("first.csv", output="series.zarr", storage="sparse", **log)
    je.embed("series.zarr", 1, center=True, output="series-fit.zarr")
    je.import_graphs("second.csv", output="series.zarr", append=True, **log)

    # The table puts the right vertices first, and mixes in a left one.
    names = ["right_3", "left_2", "right_1", "right_2", "left_1", "left_4", "left_3"]
    pd.DataFrame({"name": names, "size": range(7)}).to_csv("vertices.csv", index=False)
    je.import_graphs(
        "first.csv", output="arrows.zarr", directed=True, vertices="vertices.csv", **log
    )
    je.embed("arrows.zarr", 1, output="arrows-fit.zarr")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_logs()
        write_stores()
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(".")
