from typing import Any

import click

import jointembed as je
from jointembed.cli.console import say
from jointembed.cli.options import given, verb_flags
from jointembed.settings.mreg import MregSettings
from jointembed.settings.sbm import OverlappingSbmSettings, SbmSettings


@click.group("simulate")
def simulate_command() -> None:
    """Draw a collection of random graphs, and keep the truth with it."""


@simulate_command.command("mreg")
@verb_flags(MregSettings)
def mreg_command(**options: Any) -> None:
    """Graphs that share planted components, each with its own loadings."""
    say(je.info(je.simulate_mreg(**given(options))))


@simulate_command.command("sbm")
@verb_flags(SbmSettings)
def sbm_command(**options: Any) -> None:
    """Stochastic block models with equal, disjoint blocks."""
    say(je.info(je.simulate_sbm(**given(options))))


@simulate_command.command("overlapping-sbm")
@verb_flags(OverlappingSbmSettings)
def overlapping_sbm_command(**options: Any) -> None:
    """Block models in which each vertex also has a secondary block."""
    say(je.info(je.simulate_overlapping_sbm(**given(options))))
