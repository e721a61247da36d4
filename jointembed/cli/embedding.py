from typing import Any

import click

import jointembed as je
from jointembed.cli.console import say
from jointembed.cli.options import given, verb_flags
from jointembed.settings.embedding import EmbedSettings, ProjectSettings


@click.command("embed")
@click.argument("graphs")
@verb_flags(EmbedSettings)
def embed_command(graphs: str, **options: Any) -> None:
    """Learn shared components and each graph's loadings.

    GRAPHS is a collection, or a Zarr array of shape (m, n, n).
    """
    say(je.info(je.embed(graphs, **given(options))))


@click.command("project")
@click.argument("fit")
@click.argument("graphs")
@verb_flags(ProjectSettings)
def project_command(fit: str, graphs: str, **options: Any) -> None:
    """Embed GRAPHS with the components and preprocessing of FIT."""
    say(je.info(je.project(fit, graphs, **given(options))))
