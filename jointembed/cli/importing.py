from typing import Any

import click

import jointembed as je
from jointembed.cli.console import say
from jointembed.cli.options import given, verb_flags
from jointembed.settings.importing import ImportOptions


@click.command("import")
@click.argument("source", nargs=-1, required=True)
@verb_flags(ImportOptions)
def import_command(source: tuple[str, ...], **options: Any) -> None:
    """Read graph files into a collection.

    Each SOURCE is a file, a folder or a glob. Formats are told from the files: edge lists,
    delimited matrices, tables of many graphs, GraphML, Matrix Market, NumPy, MATLAB and Zarr.
    """
    say(je.info(je.import_graphs(source, **given(options))))
