"""`--test` and `--exclude`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import jointembed as je

METHODS = {"methods": "svd,mean,katz,bernoulli,stack", "ranks": 1, "examples": 3}


@pytest.fixture
def stack(stack):
    return stack[:3, 8:32, 8:32].copy()


def listing(marks, **columns):
    return pd.DataFrame(np.argwhere(marks), columns=["graph", "source", "target"]).assign(**columns)


def chosen(stack, seed=0):
    return np.triu(np.random.default_rng(seed).random(stack.shape) < 0.2, 1)


def test_listed_pairs_change_no_score_whether_or_not_the_graphs_hold_them(stack):
    tested, left_out = chosen(stack) & (stack == 1), chosen(stack, 1) & ~chosen(stack)
    split = {"test": listing(tested), "exclude": listing(left_out)}
    removed = np.where((tested | left_out) | (tested | left_out).mT, 0, stack)
    whole, without = (je.linkpred(each, **split, **METHODS) for each in (stack, removed))
    for name in ("example_scores", "auroc", "mrr"):
        np.testing.assert_array_equal(whole[name], without[name])
    pairs = tested[0] | np.triu((stack[0] == 0) & ~left_out[0], 1)
    expected = roc_auc_score(stack[0][pairs], whole["example_scores"].values[0, 0, 0][pairs])
    assert whole["auroc"][0, 0, 0] == pytest.approx(expected)


def test_with_labels_only_the_listed_pairs_are_tested(stack, cli, tmp_path):
    tested = chosen(stack)
    table = listing(tested, label=stack[tested].astype(int))
    table.rename(columns={"source": "target", "target": "source"}).to_csv(
        tmp_path / "test.csv", index=False
    )
    links = je.linkpred(stack, test=tmp_path / "test.csv", methods="svd", ranks=2, examples=3)
    np.testing.assert_array_equal(np.triu(links["example_tested"]), tested)
    np.testing.assert_array_equal(links["test_edges"], (stack * tested).sum(axis=(1, 2)))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[0, 1, 99, 1]], {}, "unknown vertices: '99'"),
        ([[0, 1, 2, 1], [0, 2, 1, 0]], {}, "both an edge and a non-edge"),
        ([[0, 1, 2, 1]], {"holdout": 0.2}, "leave out 'holdout'"),
    ],
)
def test_a_split_that_is_unclear_is_refused(stack, rows, options, message):
    table = pd.DataFrame(rows, columns=["graph", "source", "target", "label"])
    with pytest.raises(je.InputError, match=message):
        je.linkpred(stack, test=table, **options)
