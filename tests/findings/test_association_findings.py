"""An association's sentences have the result's numbers, and claim no more than those show."""

import numpy as np
import pytest

import jointembed as je
from jointembed.analyses.inspection import narrate
from tests.findings.reading import methods, said, table


def test_the_strongest_target_comes_first(association):
    lines = [line.strip() for line in je.info(association).splitlines()]
    family = float(association["family_p_value"].sel(target="dose"))
    assert lines[0] == (
        "The graphs are associated with dose (p = 0.01, the least that 99 sign flips can give; "
        f"p = {family:.2g} over all 2 targets)."
    )
    assert any(line.startswith("No trend with noise was found") for line in lines)


def test_an_edge_comes_with_its_effect(association, cohort):
    dose = association.sel(target="dose")
    row, col = dose["edge_row"].values[0], dose["edge_col"].values[0]
    weights = cohort.to_xarray().values[:, row, col]
    difference = weights[::2].mean() - weights[1::2].mean()
    shrunk = float(dose["edge_shrunk_effect"][0])
    assert 0.9 < shrunk / difference < 1
    assert "The weight changes at 10 edges family-wise" in said(dose)
    assert f"led by vertex {row} – vertex {col}." in said(dose)
    assert f"is {shrunk:+.3g} in weight, low minus high (family-wise p = 0.01)" in said(dose)


def test_a_null_result_names_no_place(association):
    lost_among_targets = association.sel(target="dose").assign(family_p_value=0.06)
    traits = {"trend": association.sel(target="noise"), "association": lost_among_targets}
    for what, trait in traits.items():
        name = trait["target"].item()
        assert said(trait).startswith(f"No {what} with {name} was found")
        assert "vertex " not in said(trait)
        assert [each.heading for each in narrate(trait).tables] == [f"Tests for {name}"]


def test_only_what_is_significant_is_named(association):
    dose = association.sel(target="dose")
    dose = dose.assign(test_p_value=dose["test_p_value"] * 0 + 0.06)

    def without(*kinds):
        names = [f"{kind}_{value}_value" for kind in kinds for value in "pq"]
        return said(dose.assign({name: dose[name] * 0 + 0.06 for name in names}))

    only_edges = without("vertex", "group")
    assert "edges family-wise" in only_edges
    assert not any(
        words in only_edges for words in ("pairs change at", "cluster", "together", "By ")
    )
    assert "No vertex or edge stands out" in without("vertex", "group", "edge")


@pytest.mark.parametrize("weights", ["raw", "log", "rank"])
def test_a_total_of_ranks_is_not_passed_off_as_weight(cohort, weights):
    found = je.associate(cohort, "dose", weights=weights, permutations=39)
    assert ("follows the number of edges" in said(found)) == (weights == "rank")


@pytest.mark.parametrize(
    ("size", "among"), [(19, "19 of the 20 vertices, and so locates nothing"), (5, "among 5 vert")]
)
def test_a_cluster_of_most_vertices_is_no_place(association, size, among):
    dose = association.sel(target="dose")
    dose = dose.assign(cluster_vertices=dose["cluster_vertices"] * 0 + size)
    assert among in said(dose)
    assert ("Significant clusters" in je.info(dose, details=True)) == (size == 5)


def test_a_directed_place_has_its_direction(cohort):
    weights = np.random.default_rng(1).normal(size=(30, 12, 12))
    weights[1::2, 2] += 1.5
    weights[1::2, 11, 3] += 5
    graphs = je.as_graphs(weights, directed=True)
    found = je.associate(graphs, "dose", covariates=cohort.covariates, permutations=99)
    assert ": vertex 2 (out)" in said(found)
    assert "vertex 11 → vertex 3" in said(found)
    assert table(found, "Vertices").iloc[0][["vertex", "pairs"]].tolist() == ["2", "out"]


def test_the_design_is_told(cohort):
    found = je.associate(cohort, "dose", adjust="age", strata="wing", permutations=39, top=2)
    assert said(found).startswith("The graphs are associated with dose beyond age and wing")
    design = (
        "The 29 graphs were taken as independent, and the analysis was adjusted for age (a spline) "
        "and wing (3 categories)."
    )
    assert narrate(found).design == [design, "Used 29 of 30 graphs", "Dropped 1 with no age: 29"]
    assert f"{design} P-values came from 39 sign flips" in methods(found)
    assert len(table(found, "Edges")) == 2


def test_the_means_by_group_are_those_of_the_mean_graphs(association, cohort):
    weights = cohort.to_xarray().values
    difference = weights[::2].mean(axis=0) - weights[1::2].mean(axis=0)
    means = table(association, "Groups").set_index(["group", "with"])["mean effect"]
    assert len(means) == 3
    assert means["left", "right"] == pytest.approx(difference[:10, 10:].mean(), rel=1e-3)


def test_a_null_result_says_what_it_rules_out(association):
    noise = association.sel(target="noise")
    high = float(noise["effect_size_interval"].sel(bound="high"))
    assert f"That rules out an effect size above {high:.2g}" in said(noise)
