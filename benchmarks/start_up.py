"""Whole processes, from the shell's point of view."""

import sys
from pathlib import Path

import jointembed as je
from benchmarks.measure import run_command

_COMMAND = Path(sys.executable).with_name("jointembed")


def start_up(setup):
    """The quickest of five runs."""
    graphs, fit = setup.scratch / "cohort.zarr", setup.scratch / "fit.zarr"
    je.import_graphs(setup.data / "mrn114" / "mat", output=graphs)
    commands = {"--help": ["--help"], "embed mrn114": ["embed", graphs, "-o", fit, "--overwrite"]}
    for name, arguments in commands.items():
        seconds = min(run_command(_COMMAND, *arguments)[0] for _ in range(5))
        yield {"command": name, "seconds": seconds}
