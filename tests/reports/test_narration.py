"""A finding's numbers are the result's, and it claims no more than they show."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jointembed.analyses.inspection import narrate
from jointembed.formats.account import DIRECTED_HINT
from jointembed.reports import wording


def text(result):
    [finding] = narrate(result).findings
    return " ".join([finding.answer, *finding.evidence, *finding.details])


def test_a_fit_accounts_for_what_its_loss_leaves(fit):
    assert (
        f"{1 - fit.attrs['relative_loss']:.1%} of the sum of squares"
        in narrate(fit).findings[0].answer
    )


def test_a_fit_of_some_graphs_is_described_by_their_loss(fit):
    one = fit.isel(graph=[0])
    share = 1 - one["residual"].item() / one["energy"].item()
    assert f"{share:.1%} of the sum of squares in 1 graph." in narrate(one).findings[0].answer


def test_a_lead_in_link_prediction_needs_an_interval_without_zero(links):
    precision = links["average_precision"].transpose("method", "rank", "graph")
    for spread, verdict in ((0.01, "lower by 0.100 (95% interval"), (0.3, "may be chance")):
        values = np.array([0.5 + spread * np.tile([1, -1], 6), [0.4] * 12, [0.1] * 12])
        said = text(links.assign(average_precision=precision.copy(data=values[:, None])))
        assert said.startswith("The method ‘svd’ at rank 2 predicted held-out edges best")
        of_sgd = said.partition("‘sgd’ at rank 2, has an average precision of 0.400")[2]
        assert verdict in of_sgd.partition("baseline")[0]
        assert "The best baseline, ‘mean’, has an average precision of 0.100" in said


def test_a_vertex_with_almost_no_weight_is_not_called_a_leader():
    assert wording.leaders(pd.Series(list("abc")), [np.array([0.6, 1e-5, -0.8])]) == "c and a"


@pytest.mark.parametrize(("p", "shown"), [(0.0504, "0.0504"), (0.05, "0.05"), (0.123, "0.12")])
def test_rounding_makes_no_p_value_significant(p, shown):
    assert wording.p_value(p) == f"p = {shown}"


def test_the_truth_is_given_beside_the_ranking(links):
    values = np.broadcast_to(np.array([0.5, 0.9, 0.1])[:, None, None], (3, 1, 12))
    precision = links["average_precision"].transpose("method", "rank", "graph").copy(data=values)
    known = links.assign(average_precision=precision).assign_coords(method=["svd", "truth", "mean"])
    said, what = text(known), "true probabilities, and is left out of the ranking"
    assert said.startswith("The method ‘svd’")
    assert f"{what}; its average precision is 0.900" in said
    assert what in " ".join(narrate(known).methods)
    assert what not in " ".join([text(links), *narrate(links).methods])


def test_a_vertex_number_does_not_read_as_a_count(fit):
    numbered = fit[["components"]].isel(vertex=[0, 1]).assign_coords(vertex=[22, 88])
    assert wording.vertex_phrases(numbered.reset_coords(drop=True)).tolist() == [
        "vertex 22",
        "vertex 88",
    ]
    named = numbered.reset_coords(drop=True).assign_coords(region=("vertex", ["", "Pons"]))
    assert wording.vertex_phrases(named).tolist() == ["vertex 22", "Pons (88)"]


def test_the_data_section_gives_no_advice_on_importing(graphs):
    imported = replace(graphs, attrs={"account": json.dumps(["Imported", DIRECTED_HINT])})
    section = narrate(imported)
    assert section.design == ["Imported"]
    assert section.hints == [DIRECTED_HINT]
