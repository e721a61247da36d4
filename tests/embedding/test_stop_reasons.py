"""Each solver says why it stopped."""

import numpy as np
import pytest

from jointembed.features.embedding import solver_options
from jointembed.features.settings import EmbedSettings
from jointembed.graphs.preparation import Preparation
from jointembed.solvers import joint
from jointembed.solvers.rounds import StopReason
from jointembed.store.checkpoints import FolderCheckpoint
from tests.embedding import naive

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.mark.parametrize(
    ("method", "gaps"), [("joint", False), ("greedy", False), ("greedy", True)]
)
@pytest.mark.parametrize(
    ("max_passes", "expected"), [(None, StopReason.CONVERGED), (2, StopReason.OUT_OF_PASSES)]
)
def test_the_reason_is_named_and_outlives_a_checkpoint(
    max_passes, expected, method, gaps, sparse, tmp_path
):
    stack = naive.planted(noise=0.3)[0]
    graphs = naive.collection(naive.with_gaps(stack) if gaps else stack, sparse)
    options = solver_options(EmbedSettings(n_components=2, method=method, max_passes=max_passes))
    checkpoint = FolderCheckpoint(str(tmp_path))
    first = joint.solve(graphs.passes(checkpoint=checkpoint), Preparation(), options).solution
    resumed = joint.solve(graphs.passes(checkpoint=checkpoint), Preparation(), options).solution
    assert first.stop_reason == expected
    assert resumed.stop_reason == expected
    np.testing.assert_array_equal(resumed.components, first.components)
