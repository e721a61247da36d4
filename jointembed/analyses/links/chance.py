"""Whether a run predicts better than chance.

If a graph's edges are placed at random, its held-out pairs' labels are independent of their scores.
The AUROC of E edges and M non-edges is then Mann and Whitney's statistic, with the mean 1/2 and the
variance (E + M + 1) / (12 E M). Ties only lower that variance, so to ignore them is cautious. The
graphs' AUROCs are combined with weights of one over their variances, as in van Elteren's test.
"""

import numpy as np
import xarray as xr
from scipy.special import ndtr

from jointembed.analyses.links import standings
from jointembed.analyses.links.standings import MethodRun

_LEVEL = 0.05


def p_values(links: xr.Dataset) -> xr.DataArray:
    """(method, rank): one-sided, with Bonferroni's correction for the runs that compete."""
    # Repeats share their graph, so their mean is taken to be no steadier than one of them.
    n_repeats = links.sizes.get("repeat", 1)
    n_edges = links["test_edges"] / n_repeats
    n_non_edges = links["test_pairs"] / n_repeats - n_edges
    weights = 12 * n_edges * n_non_edges / (n_edges + n_non_edges + 1)
    weights = weights.where(links["auroc"].notnull())
    total = weights.sum("graph", min_count=1)
    z = (weights * (links["auroc"] - 0.5)).sum("graph") / total**0.5
    corrected = np.minimum(ndtr(-z.values) * len(standings.contenders(links)), 1)
    return z.copy(data=corrected).reset_coords(drop=True).transpose("method", "rank")


def runs_above_chance(links: xr.Dataset) -> list[MethodRun]:
    """Those that compete and pass the test, the clearest first."""
    corrected = p_values(links)
    by_run = {run: run.select(corrected).item() for run in standings.contenders(links)}
    return sorted((run for run, p in by_run.items() if p <= _LEVEL), key=by_run.__getitem__)
