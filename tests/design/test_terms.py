"""What is adjusted for, and how a target becomes contrasts."""

import json

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import jointembed as je
from benchmarks import cohorts, designs
from jointembed.design import linear
from jointembed.design.columns import Columns
from jointembed.design.terms import Terms


def at_top_edge(study, found):
    """The covariates, with the weights `w` of the edge that the result puts first."""
    return study.covariates.assign(w=study.stack[:, found.edge_row[0], found.edge_col[0]])


def test_a_spline_is_patsys_natural_one(rng):
    age = rng.uniform(8, 80, 100)
    terms = Terms.of(Columns(pd.DataFrame({"age": age})), ["age"], n_units=100)
    low, *inner, high = terms.coding.knots["age"]
    expected = patsy.cr(age, knots=inner, lower_bound=low, upper_bound=high)
    assert terms.matrix.shape == expected.shape == (100, 5)
    assert_allclose(linear.residuals(expected, linear.span(terms.matrix)), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("values", "options", "phrase"),
    [
        (np.arange(60) % 4 + 1, {}, "x (4 categories)."),
        (np.arange(60) % 4 + 1, {"numbers": "x"}, "x."),
        (np.arange(60) % 20, {}, "x (a spline)."),
        (np.arange(60) % 20, {"classes": "x"}, "x (20 categories)."),
    ],
)
def test_the_sentence_says_how_a_number_was_taken(source, rng, associate, values, options, phrase):
    study = designs.study(source, source.draw(rng, 60), ("x",), y=rng.normal(size=60), x=values)
    assert associate(study, **options).study_design.endswith(f"adjusted for {phrase}")


def test_a_small_sample_gets_a_straight_line(source, rng, associate):
    y, x = rng.normal(size=(2, 9))
    study = designs.study(source, source.draw(rng, 9), ("x",), y=y, x=x)
    assert associate(study).study_design.endswith("adjusted for x.")


@pytest.mark.parametrize(
    "name", ["site", "SITE_ID", "scanner", "Scanner_Model", "mri_scan_site", "batch"]
)
def test_a_site_is_adjusted_for_unasked(source, rng, associate, name):
    study = designs.site_with_target(source, rng)
    study = study._replace(covariates=study.covariates.rename(columns={"site": name}))
    found, asked = associate(study), associate(study, adjust=name)
    assert json.loads(found.adjusted) == [name]
    assert_allclose(found.test_statistic, asked.test_statistic)
    assert json.loads(associate(study, ignore=name).adjusted) == []


def test_a_graph_without_its_site_is_kept(source, rng, associate):
    study = designs.site_with_target(source, rng)
    study.covariates.loc[:2, "site"] = None
    assert associate(study).n_obs == 80


def test_a_target_that_is_nearly_the_site_is_a_question(source, rng, associate):
    site = np.repeat(["A", "B"], 40)
    y = (site == "B") | (np.arange(80) == 0)
    study = designs.study(source, source.draw(rng, 80), y=y, site=site)
    with pytest.raises(je.InputError, match=r"hardly be told from 'site'.*95%.*--ignore site"):
        associate(study)
    assert associate(study, ignore="site").n_obs == 80


def test_a_target_of_whole_sites_can_be_tested_on_sites(source, rng, associate):
    site = np.arange(80) // 8
    study = designs.study(source, source.draw(rng, 80), y=site % 2, site=site)
    with pytest.raises(je.InputError, match=r"either\. Add --group site"):
        associate(study)
    assert associate(study, group="site").n_subjects == 10


@pytest.mark.parametrize("verb", [je.associate, je.regress])
@pytest.mark.parametrize(("column", "mark"), [("age", -999), ("age", -9999), ("y", 9999)])
def test_a_mark_of_a_missing_value_is_a_question(source, rng, verb, column, mark):
    table = cohorts.table(y=rng.normal(size=40), age=rng.uniform(20, 60, 40))
    table.loc[:2, column] = mark
    stack = source.mean + source.draw(rng, 40)
    options = {"covariates": table, "adjust": "age", "permutations": 19}
    with pytest.raises(je.InputError, match=f"--missing={mark}"):
        verb(stack, "y", **options)
    settled = verb(stack, "y", missing=str(mark), **options)
    assert json.loads(settled.dropped) == {f"no {column}": [0, 1, 2]}
    assert verb(stack, "y", numbers=column, **options).n_obs == 40


@pytest.mark.parametrize("decimal", [".", ","])
@pytest.mark.parametrize("bad", ["inf", "#DIV/0!", "about 12"])
def test_one_bad_cell_does_not_make_categories_of_numbers(source, rng, decimal, bad):
    ages = [f"{20 + k // 2}{decimal}5" for k in range(39)]  # they repeat, as matched sets would
    table = cohorts.table(y=rng.normal(size=40), age=[bad, *ages])
    with pytest.raises(je.InputError, match=f"should hold numbers, but has {bad} "):
        je.associate(source.draw(rng, 40), "y", covariates=table, adjust="age")


def test_missing_settles_a_stored_mark_too(source, rng, cli, tmp_path):
    np.save(tmp_path / "stack.npy", source.mean + source.draw(rng, 40))
    age = np.r_[-999, rng.integers(20, 60, 39)]
    cohorts.table(y=rng.normal(size=40), age=age).to_csv(tmp_path / "table.csv")
    cli("import", "stack.npy", "--covariates", "table.csv", "-o", "graphs.zarr")
    command = "associate", "graphs.zarr", "--target", "y", "--adjust", "age"
    assert "--missing=-999" in cli(*command, fails=True).stderr
    assert "Used 39 of 40 graphs" in cli(*command, "--missing=-999").stdout


@pytest.mark.parametrize("option", ["ignore", "classes", "numbers"])
def test_a_misspelt_name_is_refused(source, rng, associate, option):
    with pytest.raises(je.InputError, match="Did you mean 'site'"):
        associate(designs.site_with_target(source, rng), **{option: "sight"})


def test_an_interaction_is_that_of_a_linear_model(source, rng, associate):
    study = designs.interaction(source, rng)
    both = (study.covariates.dx == "b") & (study.covariates.sex == "b")
    study.stack[both, 3, 7] = study.stack[both, 7, 3] = study.stack[both, 3, 7] + 8
    found = associate(study)
    model = smf.ols("w ~ dx * sex", at_top_edge(study, found)).fit()
    assert (found.edge_row[0], found.edge_col[0], found.edge_p_value[0]) == (3, 7, 1 / 40)
    assert_allclose(found.edge_effect[0], model.params["dx[T.b]:sex[T.b]"], rtol=1e-4)
    assert found.contrast == "(b minus a) × (b minus a)"


def test_group_by_visit_is_found(source, rng, associate):
    study = designs.group_by_visit(source, rng)
    treated = (study.covariates.arm == "b") & (study.covariates.visit == 1)
    study.stack[treated, :5, :5] += 2.5
    found = associate(study, permutations=199)
    assert found.p_value <= 0.01
    assert set(np.argsort(-abs(found.component.values))[:5]) == set(range(5))


def test_a_name_with_a_colon_is_only_looked_up(source, rng, associate):
    columns = {"a": rng.normal(size=30), "b": rng.normal(size=30), "a:b": rng.normal(size=30)}
    study = designs.study(source, source.draw(rng, 30), target="a:b", **columns)
    assert associate(study).contrast == "per unit of a:b"
    with pytest.raises(je.InputError, match="only `jointembed associate` tests"):
        je.regress(study.stack, "b:a", covariates=study.covariates)


@pytest.mark.parametrize(
    ("levels", "options", "reference"),
    [
        (["ASD", "TC"], {}, "TC"),
        (["Control", "AD", "MCI"], {}, "Control"),
        (["drug", "placebo"], {}, "placebo"),
        (["ASD", "TC"], {"reference": "y=ASD"}, "ASD"),
        (["low", "mid", "top"], {"reference": {"y": "mid"}}, "mid"),
    ],
)
def test_effects_are_measured_from_the_reference(
    source, rng, associate, levels, options, reference
):
    study = designs.study(source, source.draw(rng, 60), y=rng.choice(levels, 60))
    found = associate(study, **options)
    level, _, other = found.edge_contrast[0].item().partition(" minus ")
    means = at_top_edge(study, found).groupby("y")["w"].mean()
    assert other == reference
    assert_allclose(found.edge_effect[0], means[level] - means[reference], rtol=1e-4)


def test_an_unknown_reference_is_refused(source, rng, associate):
    study = designs.study(source, source.draw(rng, 30), y=["ASD", "TC"] * 15)
    with pytest.raises(je.InputError, match="No graph has y=TD"):
        associate(study, reference="y=TD")
    with pytest.raises(je.InputError, match="is of no target"):
        associate(study, reference="dx=TC")


def test_a_null_result_for_a_number_speaks_of_a_trend(source, rng):
    dose = np.arange(60) % 3
    stack = source.mean + source.draw(rng, 60) + 3 * (dose == 1)[:, None, None]
    options = {"covariates": cohorts.table(dose=dose), "permutations": 99}
    assert je.info(je.associate(stack, "dose", **options)).startswith("No trend with dose")
    assert je.associate(stack, "dose", classes="dose", **options).p_value == 0.01


@pytest.mark.parametrize("verb", [je.associate, je.regress, je.classify])
@pytest.mark.parametrize("of_fit", [False, True])
def test_a_result_holds_only_the_covariates_that_it_used(source, rng, tmp_path, verb, of_fit):
    table = cohorts.table(y=np.arange(30) % 2, age=rng.normal(size=30), diagnosis="Private")
    np.save(tmp_path / "stack.npy", source.mean + source.draw(rng, 30))
    given = graphs = je.import_graphs(tmp_path / "stack.npy", covariates=table)
    options = {"adjust": "age", "permutations": 19}
    if of_fit and verb is not je.associate:
        given, options = je.embed(graphs, 2), options | {"refit": False}
    result = verb(given, "y", **options)
    of_graphs = {name for name, values in result.coords.items() if values.dims == ("graph",)}
    assert of_graphs - {"position_of_graph"} == {"graph", "y", "age"}
    assert "Private" not in str(result.to_dict())
    assert "diagnosis" not in str(result.to_dict())
