"""Fits that a user has cut or filtered, and graphs that are not the fit's."""

import json

import numpy as np
import pandas as pd
import pytest

import jointembed as je

QUICK = {"folds": 2, "permutations": 19}


@pytest.mark.parametrize("picked", [0, []])
def test_a_result_cut_to_one_graph_or_none_is_refused(fit, picked):
    cut = fit.isel(graph=picked)
    regression = je.regress(fit, "score", refit=False, **QUICK).isel(graph=picked)
    for verb, arguments in [
        (je.changes, [cut]),
        (je.interpret, [cut]),
        (je.interpret, [regression]),
        (je.regress, [cut, "score"]),
        (je.classify, [cut, "score"]),
    ]:
        with pytest.raises(je.InputError, match="cut to a single graph, or to none"):
            verb(*arguments)


def test_a_cut_fit_is_refused_and_its_projection_is_analysed(fit, stack):
    for cut in (fit.sel(component=[2]), fit.sel(component=2)):
        with pytest.raises(je.InputError, match="cut to some"):
            je.regress(cut, "score")
    one = je.project(fit.sel(component=[2]), stack).assign_coords(score=fit.score)
    expected = np.corrcoef(one.loadings[:, 0], fit.score)[0, 1] ** 2
    assert je.regress(one, "score", **QUICK).r_squared == pytest.approx(expected)
    assert len(je.plot_components(fit.sel(component=2)).axes) == 1


def test_where_is_refused_and_sel_works(fit, stack, tmp_path):
    chosen = fit.wing == "a"
    for use in (lambda f: je.regress(f, "score"), lambda f: je.report(f, tmp_path / "r.html")):
        with pytest.raises(je.InputError, match="with `sel`"):
            use(fit.where(chosen, drop=True))
    assert je.regress(fit.sel(graph=chosen), "score", graphs=stack, **QUICK).n_obs == chosen.sum()


@pytest.mark.parametrize("options", [{}, {"center": True, "diagonal": "fit"}, {"method": "pca"}])
def test_an_array_in_another_order_is_not_the_fits(fit, stack, options):
    fit = je.embed(stack, 2, **options).assign_coords(score=fit.score)
    assert je.regress(fit, "score", graphs=stack, **QUICK).refitted
    with pytest.raises(je.InputError, match="not those of the fit"):
        je.regress(fit, "score", graphs=stack[::-1])


def test_a_graph_without_observed_pairs_is_dropped(fit, stack):
    stack = stack.copy()
    stack[7] = np.nan
    with pytest.warns(je.JointEmbedWarning, match="Too few pairs"):
        gapped = je.embed(stack, 2).assign_coords(score=fit.score)
    result = je.regress(gapped, "score", refit=False, **QUICK)
    assert json.loads(result.dropped) == {"too few observed pairs": [7]}


def test_values_in_place_of_a_name_gets_a_remedy(fit):
    with pytest.raises(je.InputError, match=r"cannot be a Series.*by its name"):
        je.regress(fit, pd.Series(range(60)))
