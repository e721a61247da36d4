"""Each verb gives the variables, dimensions, attributes and figures that it first gave."""

import pytest

from tests.released.cases import CASES
from tests.released.comparing import assert_as_released

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")


@pytest.mark.parametrize("case", CASES)
def test_the_answer_is_the_same(released, case):
    assert_as_released(CASES[case](), case)
