import numpy as np
import pytest
from scipy.optimize import minimize

import jointembed as je
from jointembed.graphs.preparation import Preparation
from jointembed.models.least_squares import Entries, SquaredLoss, unit
from jointembed.solvers.direct import DirectProblem
from jointembed.solvers.solver import measure
from tests.embedding import naive


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("engine", ["dense", "torch", "sparse table", "sparse edges"])
def test_value_and_gradient_match_the_written_out_loss(
    engine, diagonal, missing, centred, directed
):
    stack = (naive.planted_directed if directed else naive.planted)(m=10, n=9, noise=0.5)[0]
    stack[np.abs(stack) < 0.5] = 0
    stack = naive.with_gaps(stack) if missing else stack
    graphs = naive.collection(stack, sparse="sparse" in engine, chunk_size=4, directed=directed)
    how = {"packed": engine != "sparse edges", "torch_device": "cpu" if engine == "torch" else None}
    preparation = Preparation(diagonal=diagonal, **how)
    passes = graphs.passes(preparation.centred(graphs.passes()) if centred else preparation)
    energies = passes(measure).energy
    problem = DirectProblem(passes, energies, centred)
    stack = stack - np.nanmean(stack, axis=0) if centred else stack

    def value(vectors):
        h, g = np.split(2**0.5 * unit(vectors), 2) if directed else (unit(vectors), None)
        _, errors, totals = naive.least_squares(stack, h, diagonal, ridge=0.01, targets=g)
        return (errors - totals).sum()

    rng = np.random.default_rng(1)
    components, nudge = rng.standard_normal((2, 18 if directed else 9, 3))
    components, nudge = unit(components), 1e-5 * nudge
    found = problem.evaluate(SquaredLoss(components, Entries(graphs.space, diagonal), ridge=0.01))
    assert energies == pytest.approx(
        naive.least_squares(stack, components[:9], diagonal)[2], rel=1e-5
    )
    assert found.value == pytest.approx(value(components), rel=1e-5)
    difference = (value(components + nudge) - value(components - nudge)) / 2
    assert np.vdot(found.gradient, nudge) == pytest.approx(difference, rel=1e-3)


def test_scipy_cannot_improve_on_the_fit():
    stack = naive.planted(m=20, n=8, d=2, noise=0.3)[0]
    fit = je.embed(stack, 2)

    def loss(flat):
        _, errors, totals = naive.least_squares(stack, unit(flat.reshape(8, 2)))
        return errors.sum() / totals.sum()

    assert minimize(loss, fit.components.values.ravel()).fun > fit.relative_loss * (1 - 1e-4)
