"""A finding's numbers are the result's, and it claims no more than they show."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import jointembed as je
from jointembed.analyses.associate import prose as associate
from jointembed.analyses.classify import prose as classify
from jointembed.analyses.collection.figures import overview
from jointembed.analyses.embed import prose as embed
from jointembed.analyses.links import prose as linkpred
from jointembed.analyses.regress import prose as regress
from jointembed.formats.account import DIRECTED_HINT
from jointembed.reports import wording


def text(finding):
    return " ".join([finding.answer, *finding.evidence])


def test_an_association_gives_its_effect_and_its_place(association):
    one = association.sel(target="dose")
    said, edge = text(associate.finding(one)), one.sel(edge_rank=1)
    assert f"p = {float(one['family_p_value']):.2g} over all 2 targets" in said
    assert (
        f"10 edges are significant, led by {edge['edge_row'].item()} – {edge['edge_col'].item()} "
        f"({float(edge['edge_effect']):+.3g} in weight, low minus $high^$; family-wise p = 0.01)"
    ) in said


def test_a_null_result_names_no_place(association, awkward):
    lost_among_targets = association.sel(target="dose").assign(family_p_value=0.06)
    for one in (association.sel(target="noise"), lost_among_targets):
        said = text(associate.finding(one))
        assert said.startswith(f"No association with {one['target'].item()} was found")
        assert awkward not in said


def test_a_regression_is_a_finding_only_if_its_test_says_so(planted, awkward):
    fit = je.embed(planted, 1)
    found, null = (je.regress(fit, k, refit=False, permutations=99) for k in ("level", "noise"))
    said, (low, high) = text(regress.finding(found)), found["cv_r_squared_interval"].values
    assert said.startswith("The loadings carry information on level (p = 0.01, the least that 99")
    assert (
        f"R² is {float(found['cv_r_squared']):.2f} (95% interval {low:.2f} to {high:.2f})" in said
    )
    assert (
        f"is higher than from total weight ({float(found['total_weight_cv_r_squared']):.2f})"
        in said
    )
    assert awkward in said
    assert "not refitted" in said
    said, p_value = text(regress.finding(null)), float(null["permutation_p_value"])
    assert said.startswith(f"The loadings were not shown to predict noise (p = {p_value:.2g})")
    assert awkward not in said


def test_a_classifier_that_ties_with_a_baseline_does_not_beat_it(classes):
    right = int((classes["predicted"] == classes["observed"]).sum())
    said = text(classify.finding(classes.assign(total_weight_auroc=classes["auroc"])))
    assert f"{right} of 12 graphs were classified correctly" in said
    assert "is no higher than from total weight" in said
    assert classify.finding(classes.assign(p_value=np.nan)).answer.endswith("was not tested.")


def test_a_fit_accounts_for_what_its_loss_leaves(fit):
    assert (
        f"{1 - fit.attrs['relative_loss']:.1%} of the sum of squares" in embed.finding(fit).answer
    )


def test_a_fit_of_some_graphs_is_described_by_their_loss(fit):
    one = fit.isel(graph=[0])
    share = 1 - one["residual"].item() / one["energy"].item()
    assert f"{share:.1%} of the sum of squares in 1 graph." in embed.finding(one).answer


def test_a_lead_in_link_prediction_needs_an_interval_without_zero(links):
    precision = links["average_precision"].transpose("method", "rank", "graph")
    for spread, verdict in ((0.01, "lower by 0.100 (95% interval"), (0.3, "may be chance")):
        values = np.array([0.5 + spread * np.tile([1, -1], 6), [0.4] * 12, [0.1] * 12])
        said = text(
            linkpred.finding(links.assign(average_precision=precision.copy(data=values[:, None])))
        )
        assert said.startswith("The method ‘svd’ at rank 2 predicted held-out edges best")
        assert verdict in said.partition("‘sgd’ at rank 2, has 0.400")[2].partition("baseline")[0]
        assert "The best baseline, ‘mean’, has 0.100" in said


def test_a_vertex_with_almost_no_weight_is_not_called_a_leader():
    assert wording.leaders(pd.Series(list("abc")), [np.array([0.6, 1e-5, -0.8])]) == "c and a"


@pytest.mark.parametrize(("p", "shown"), [(0.0504, "0.0504"), (0.05, "0.05"), (0.123, "0.12")])
def test_rounding_makes_no_p_value_significant(p, shown):
    assert wording.p_value(p) == f"p = {shown}"


def test_the_truth_is_given_beside_the_ranking(links):
    values = np.broadcast_to(np.array([0.5, 0.9, 0.1])[:, None, None], (3, 1, 12))
    precision = links["average_precision"].transpose("method", "rank", "graph").copy(data=values)
    known = links.assign(average_precision=precision).assign_coords(method=["svd", "truth", "mean"])
    said, what = text(linkpred.finding(known)), "true probabilities, and is left out of the ranking"
    assert said.startswith("The method ‘svd’")
    assert f"{what}; its average precision is 0.900" in said
    assert what in " ".join(linkpred.methods(known))
    assert what not in " ".join([text(linkpred.finding(links)), *linkpred.methods(links)])


def test_the_methods_say_how_each_interval_was_made(classes, regression):
    assert "Wilson's" in classify.methods(classes)[-1]
    assert "half the number of subjects" in classify.methods(classes)[-1]
    assert "normal in log(1 - R²)" in regress.methods(regression)[-1]


@pytest.mark.parametrize(
    ("p", "lead", "beats"), [(0.01, 0.2, True), (0.3, 0.2, False), (0.01, 0, False)]
)
def test_a_null_result_beats_no_baseline(classes, regression, p, lead, beats):
    classified = classes.assign(p_value=p, auroc=0.5 + lead, total_weight_auroc=0.3)
    regressed = regression.assign(
        permutation_p_value=p, cv_r_squared=lead, total_weight_cv_r_squared=-0.5
    )
    for finding in (classify.finding(classified), regress.finding(regressed)):
        assert ("is higher than" in text(finding)) == beats


@pytest.mark.parametrize("low", [-0.1, 0.1])
def test_an_r_squared_that_may_be_zero_says_so(regression, low):
    result = regression.assign(cv_r_squared=0.2, cv_r_squared_interval=("bound", [low, 0.4]))
    assert ("does not rule out the 0 of" in text(regress.finding(result))) == (low < 0)


@pytest.mark.parametrize("weights", ["raw", "rank", "binary"])
def test_a_total_of_ranks_or_ones_is_not_called_weight(association, weights):
    settings = json.loads(association.attrs["settings"]) | {"weights": weights}
    one = association.sel(target="dose").assign_attrs(settings=json.dumps(settings))
    said = text(associate.finding(one))
    assert ("The weights overall" in said) == (weights == "raw")
    assert ("follows the number of edges" in said) == (weights != "raw")


def test_a_vertex_number_does_not_read_as_a_count(fit):
    numbered = fit[["components"]].isel(vertex=[0, 1]).assign_coords(vertex=[22, 88])
    assert wording.vertex_names(numbered.reset_coords(drop=True)).tolist() == [
        "vertex 22",
        "vertex 88",
    ]
    named = numbered.reset_coords(drop=True).assign_coords(region=("vertex", ["", "Pons"]))
    assert wording.vertex_names(named).tolist() == ["vertex 22", "Pons (88)"]


@pytest.mark.parametrize(
    ("size", "among"), [(20, "among all 20 vertices"), (5, "among 5 vertices")]
)
def test_a_cluster_of_all_vertices_says_so(association, size, among):
    one = association.sel(target="dose")
    one = one.assign(cluster_vertices=one["cluster_vertices"] * 0 + size)
    assert among in text(associate.finding(one))


def test_the_data_section_gives_no_advice_on_importing(graphs):
    imported = replace(graphs, attrs={"account": json.dumps(["Imported", DIRECTED_HINT])})
    assert overview(imported).lines[-1] == "Imported"
