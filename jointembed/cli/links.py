from typing import Any

import click

import jointembed as je
from jointembed.cli.console import say
from jointembed.cli.options import flags, given, verb_flags
from jointembed.settings.links import EdgeSettings, LinkSettings

_MOST_ROWS = 40


@click.command("linkpred")
@click.argument("graphs")
@verb_flags(LinkSettings)
def linkpred_command(graphs: str, **options: Any) -> None:
    """Hold pairs out of every graph, and compare how well each method predicts them.

    svd, nmf and sgd see one graph; mean and joint see all of them; truth needs simulated graphs.
    `jointembed edges` lists the top-scoring absent edges from the result.
    """
    say(je.info(je.linkpred(graphs, **given(options))))


@click.command("edges")
@click.argument("links")
@flags(EdgeSettings)
@click.option("-o", "--output", metavar="PATH", help="A CSV file to write.")
@click.option("--overwrite", is_flag=True, help="Replace an output that jointembed wrote.")
def edges_command(links: str, **options: Any) -> None:
    """List each graph's top-scoring absent edges. LINKS is a result of linkpred."""
    table = je.top_edges(links, **given(options))
    say(table.head(_MOST_ROWS).to_string(index=False) if len(table) else "No pair is absent.")
    if options["output"]:
        say(f"Wrote {len(table):,} edges to {options['output']}")
    elif len(table) > _MOST_ROWS:
        say(f"... and {len(table) - _MOST_ROWS:,} more. Add -o edges.csv for all of them.")
