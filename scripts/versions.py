"""Runs the tests on the lowest versions that pyproject.toml allows, or on the newest of all.

    python scripts/versions.py lowest build/lowest
    python scripts/versions.py newest build/newest --python 3.14 -x tests/store

It needs `uv`. Other arguments go to pytest. A folder that holds an environment already is used as
it is, so a conda environment can bring a CPU build of torch.
"""

import argparse
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
LOWEST_PYTHON = PROJECT["requires-python"].removeprefix(">=")


def lowest_versions() -> list[str]:
    groups = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    return [each.replace(">=", "==") for group in groups for each in group if ">=" in each]


def run(*command: str | Path) -> None:
    if status := subprocess.run(command, cwd=ROOT, check=False).returncode:
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], allow_abbrev=False)
    parser.add_argument("versions", choices=["lowest", "newest"])
    parser.add_argument("folder", type=Path, help="where the environment is kept")
    parser.add_argument("--python", help="a version or a path; by default the lowest or newest")
    options, for_pytest = parser.parse_known_args()
    folder, lowest = options.folder.resolve(), options.versions == "lowest"
    if not folder.exists():
        run("uv", "venv", "--python", options.python or (LOWEST_PYTHON if lowest else "3"), folder)
    wanted = lowest_versions() if lowest else ["--upgrade"]
    run("uv", "pip", "install", "--python", folder, "--compile-bytecode", "-e", ".[dev]", *wanted)
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    run(python, "-m", "pytest", *for_pytest)


if __name__ == "__main__":
    main()
