"""A finding's numbers are the result's, and it claims no more than they show."""

import numpy as np
import pandas as pd
import pytest

import jointembed as je
from jointembed.analyses.associate import prose as associate
from jointembed.analyses.classify import prose as classify
from jointembed.analyses.embed import prose as embed
from jointembed.analyses.links import prose as linkpred
from jointembed.analyses.regress import prose as regress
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
