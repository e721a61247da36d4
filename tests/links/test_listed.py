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
        ([[0, 1, 2, 1], [0, 1, 3, 2]], {}, "line 2, the label is '2'"),
        ([[0, 1, 2, 0], [0, 1, 3, -1]], {}, "line 2, the label is '-1'"),
    ],
)
def test_a_split_that_is_unclear_is_refused(stack, rows, options, message):
    table = pd.DataFrame(rows, columns=["graph", "source", "target", "label"])
    with pytest.raises(je.InputError, match=message):
        je.linkpred(stack, test=table, **options)


QUICK = {"methods": "degree", "examples": 0, "top": 0}


@pytest.mark.parametrize("labels", [(1, -1, -1), (True, False, False), (1.0, 0.0, 0.0)])
def test_labels_have_several_spellings(stack, labels):
    table = pd.DataFrame({"source": 0, "target": [1, 2, 3], "label": labels})
    links = je.linkpred(stack[:1], test=table, **QUICK)
    assert (links["test_pairs"].item(), links["test_edges"].item()) == (3, 1)


def test_a_missing_pair_is_no_evidence_and_no_non_edge(stack):
    stack = stack[:1]
    tested = chosen(stack) & (stack == 1)
    _, u, v = np.argwhere(tested)[0]
    stack[0, u, v] = stack[0, v, u] = np.nan
    with pytest.warns(je.JointEmbedWarning, match=r"missing in the collection: 1 pair .*line 1\)"):
        links = je.linkpred(stack, test=listing(tested), **QUICK)
    assert links["test_edges"] == tested.sum() - 1
    assert links["test_pairs"] - links["test_edges"] == np.triu(stack == 0, 1).sum()


@pytest.mark.parametrize(("usual", "named"), [(0, r"\(line 1\)"), (1, r"\(not line 1\)")])
def test_a_list_without_labels_is_refused_if_a_few_pairs_are_unlike_the_rest(stack, usual, named):
    odd, rest = (listing(np.triu(stack == weight, 1)) for weight in (1 - usual, usual))
    with pytest.raises(je.InputError, match=f"{named}.*add a column 'label'"):
        je.linkpred(stack, test=pd.concat([odd[:1], rest]), **QUICK)
