from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import jointembed as je
from jointembed.features.settings import EmbedSettings
from tests.embedding import naive

NAMES = np.array([f"region {k}" for k in range(24)])


def named(stack, names, sparse=False):
    return replace(naive.collection(stack, sparse), vertices=pd.DataFrame(index=names))


@pytest.mark.parametrize("ending", ["zarr", "nc"])
def test_new_graphs_get_the_stored_preprocessing_and_vertex_order(sparse, ending, tmp_path):
    stack = naive.with_gaps(np.abs(naive.planted()[0]).round(1))
    old, new = stack[:50], stack[50:]
    path = tmp_path / f"fit.{ending}"
    fit = je.embed(named(old, NAMES, sparse), 2, weights="log", center=True, output=path)
    order = np.random.default_rng(0).permutation(24)
    projected = je.project(path, named(new[:, order][:, :, order], NAMES[order], sparse))

    seen = np.log1p(new) - np.nanmean(np.log1p(old), axis=0)
    loadings, errors, _ = naive.least_squares(seen, fit.components.values)
    np.testing.assert_allclose(projected.loadings, loadings, atol=1e-4)
    np.testing.assert_allclose(projected.residual, errors, rtol=1e-4)
    assert list(projected.vertex.values) == list(NAMES)


def test_other_vertices_are_refused():
    stack = naive.planted()[0]
    fit = je.embed(named(stack, NAMES), 3)
    with pytest.raises(je.InputError, match="lack region 23 and add other"):
        je.project(fit, named(stack, [*NAMES[:-1], "other"]))
    with pytest.raises(je.InputError, match="24 vertices, but the new graphs 5"):
        je.project(fit, stack[:, :5, :5])


def test_numbered_vertices_are_never_matched_by_position_silently():
    stack = naive.planted()[0]
    fit = je.embed(named(stack, np.arange(24)), 3)
    with pytest.raises(je.InputError, match="lack 23 and add 99"):
        je.project(fit, named(stack, [*range(23), 99]))
    for names in (np.arange(1, 25), NAMES):
        with pytest.warns(je.JointEmbedWarning, match="matched by position"):
            projected = je.project(fit, named(stack, names))
        np.testing.assert_allclose(projected.loadings, fit.loadings, atol=1e-4)


def test_an_array_is_matched_by_position_and_may_be_one_graph():
    stack = naive.planted()[0]
    fit = je.embed(named(stack, NAMES), 3)
    np.testing.assert_allclose(je.project(fit, stack[:1]).loadings, fit.loadings[:1], atol=1e-5)


def test_estimator_in_a_grid_search():
    graphs = je.simulate_mreg(
        graphs=40, components=[[1] * 40, [1, -1] * 20], class_loadings=[[16, 8], [16, 0]]
    )
    pipeline = make_pipeline(je.JointEmbedding(), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"jointembedding__n_components": [1, 2]}, cv=2)
    search.fit(graphs.to_xarray().values, graphs.covariates["class"])
    assert search.best_params_ == {"jointembedding__n_components": 2}
    assert search.best_score_ == 1


def test_estimator_attributes():
    stack = naive.planted()[0]
    estimator = je.JointEmbedding(3)
    features = estimator.fit_transform(stack)
    np.testing.assert_allclose(estimator.transform(stack), features, atol=1e-5)
    assert estimator.components_.shape == (3, 24)
    assert len(estimator.get_feature_names_out()) == 3
    with pytest.raises(NotFittedError):
        clone(estimator).transform(stack)


def test_estimator_has_every_setting_of_embed():
    settings = EmbedSettings().model_dump(exclude={"where"})  # scikit-learn chooses the graphs
    assert settings.items() <= je.JointEmbedding().get_params().items()
