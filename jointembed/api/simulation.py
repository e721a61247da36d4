"""`simulate`: one function for each model."""

from typing import Any

from jointembed.api.request import Request, takes
from jointembed.graphs import Graphs
from jointembed.settings.mreg import MregSettings
from jointembed.settings.sbm import OverlappingSbmSettings, SbmSettings
from jointembed.simulate.mreg import mreg
from jointembed.simulate.sbm import overlapping_sbm, sbm


@takes(MregSettings)
def simulate_mreg(**options: Any) -> Graphs:
    """Binary graphs from the model that Joint Embedding fits, with the truth kept.

    Without an `output`, the collection is lazy and draws its graphs when they are read.
    """
    request = Request(MregSettings, options)
    return request.store(mreg(request.settings))


@takes(SbmSettings)
def simulate_sbm(**options: Any) -> Graphs:
    """Binary graphs with equal, disjoint blocks. Blocks and true probabilities are kept."""
    request = Request(SbmSettings, options)
    return request.store(sbm(request.settings))


@takes(OverlappingSbmSettings)
def simulate_overlapping_sbm(**options: Any) -> Graphs:
    """Binary graphs whose vertices have a primary and a secondary block, with the truth kept."""
    request = Request(OverlappingSbmSettings, options)
    return request.store(overlapping_sbm(request.settings))
