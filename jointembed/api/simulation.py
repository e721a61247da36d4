"""`simulate`: one function for each model."""

from typing import Any

from jointembed.api.request import Request, takes
from jointembed.graphs import Graphs
from jointembed.settings.mreg import MregSettings
from jointembed.simulate.mreg import mreg


@takes(MregSettings)
def simulate_mreg(**options: Any) -> Graphs:
    """Binary graphs from the model that Joint Embedding fits, with the truth kept.

    Without an `output`, the collection is lazy and draws its graphs when they are read.
    """
    request = Request(MregSettings, options)
    return request.store(mreg(request.settings))
