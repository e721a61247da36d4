import numpy as np
import pandas as pd
import pytest

import jointembed as je
from tests.embedding import naive

# The lowest losses known for d = 10 on log weights, from many starts of a separate prototype.
LOWEST = {"mice": 0.10476, "mrn114/mat": 0.11537, "mrn114/graphml": 0.11444, "kki42": 0.12865}

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")


@pytest.fixture(scope="module", params=LOWEST)
def cohort(request, data, tmp_path_factory):
    files = data / {"mice": "mice/edgelists"}.get(request.param, request.param)
    output = tmp_path_factory.mktemp("cohort") / "graphs.zarr"
    return request.param, je.import_graphs(files, output=output)


@pytest.mark.parametrize("weights", ["raw", "log"])
def test_greedy_is_as_good_as_the_authors_code(cohort, data, weights):
    name, graphs = cohort
    theirs = pd.read_csv(data / "authors-code-loss.csv", index_col=[0, 1]).loc[name, weights]
    fit = je.embed(graphs, 10, method="greedy", diagonal="fit", weights=weights)
    assert (fit.loss_curve.values / theirs.to_numpy()).max() < 1.001


def test_the_default_is_near_the_lowest_loss_known(cohort):
    name, graphs = cohort
    fit = je.embed(graphs, 10, weights="log")
    assert fit.converged
    assert fit.relative_loss < 1.01 * LOWEST[name]
    _, errors, totals = naive.least_squares(
        np.log1p(graphs.to_xarray().values), fit.components.values
    )
    assert fit.relative_loss == pytest.approx(errors.sum() / totals.sum(), rel=1e-4)
