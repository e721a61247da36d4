"""The job files that are installed with the package."""

from pathlib import Path

DEMO = Path(__file__).with_name("demo.toml")
STARTER = Path(__file__).with_name("starter.toml")
