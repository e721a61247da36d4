"""An interpretation names what was planted, and says how far to trust that."""

import re

import pytest

import jointembed as je
from tests.findings.reading import methods, said, table

PLANTED = set("01234")


def test_a_component_is_led_by_the_planted_vertices(fit, cohort):
    result = je.interpret(fit, graphs=cohort, resamples=2, top=5, group="who")
    leaders = re.findall(r"vertex (\d+)", said(result))
    assert len(leaders) == 3
    assert set(leaders) <= PLANTED == set(table(result, "Top vertices")["vertex"])
    assert f"Over 2 refits on resampled graphs, stability is {result['stability'].item():.3f}" in (
        said(result)
    )
    assert f"discriminability is {float(result['discriminability']):.3f}" in said(result)
    assert table(result, "How repeatable")["ICC"].tolist() == result["icc"].values.tolist()
    assert "scans of one who" in methods(result)


def test_outliers_are_named_with_the_worst_first(fit):
    result = je.interpret(fit, resamples=0)
    scores = result["outlier_score"] * 0
    scores[[3, 7]] = [4, -6]
    flagged = result.assign(outlier_score=scores, outlier=abs(scores) > 3.5)
    assert "Of 30 graphs, 2 are outliers by residual: 7 (z = -6.0) and 3 (z = 4.0)." in said(
        flagged
    )
    assert "None of 30 graphs is an outlier by res" in said(result.assign(outlier=scores > 9))
    assert "Stability was not measured." in said(result)


def test_an_effect_is_not_passed_off_as_a_test(regression):
    result = je.interpret(regression, resamples=0)
    assert said(result).startswith("The forward pattern of level is largest at vertex")
    assert "This is no test" in said(result)


@pytest.mark.parametrize("top", [1, 25])
def test_the_table_holds_every_top_vertex_and_edge(fit, top):
    rows = table(je.interpret(fit, resamples=0, top=top), "Top vertices")
    assert (rows["vertex"].count(), rows["edge"].count()) == (min(top, 20), top)
