"""The job files that are installed with the package."""

from pathlib import Path

from jointembed.errors import InputError

DEMO = Path(__file__).with_name("demo.toml")
STARTER = Path(__file__).with_name("starter.toml")


def write_starter(path: str) -> None:
    """Copy the starter to a new file."""
    if not path.lower().endswith(".toml"):  # `status` and `cancel` tell a file from a folder by it
        raise InputError(f"A job file's name ends in .toml, as in {Path(path).stem or 'job'}.toml.")
    try:
        with open(path, "xb") as file:
            file.write(STARTER.read_bytes())
    except FileExistsError:
        raise InputError(f"{path} exists already. Give another name.") from None
