"""Results and warnings, as the rest of a user's program meets them."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn import metrics
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import jointembed as je
from jointembed.store.results import write_result
from tests.embedding import naive

KINDS = {
    "fit": lambda made: made["fit"],
    "projection": lambda made: je.project(made["fit"], made["graphs"]),
    "pca": lambda made: je.embed(made["graphs"], 2, method="pca"),
    "regression": lambda made: je.regress(made["fit"], "score", refit=False, permutations=19),
    "classification": lambda made: je.classify(made["fit"], "kind", refit=False, permutations=19),
    "interpretation": lambda made: je.interpret(made["fit"], resamples=2),
    "links": lambda made: made["links"],
}
# scikit-learn's other checks fit on tables of features, which are not graphs.
CHECKS_WITHOUT_DATA = [
    estimator_checks.check_estimator_cloneable,
    estimator_checks.check_estimator_repr,
    estimator_checks.check_estimator_tags_renamed,
    estimator_checks.check_valid_tag_types,
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    estimator_checks.check_parameters_default_constructible,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_set_params,
    estimator_checks.check_mixin_order,
    estimator_checks.check_transformers_unfitted,
]
CHECKS_WITH_DATA = [
    estimator_checks.check_estimators_fit_returns_self,
    estimator_checks.check_estimators_overwrite_params,
    estimator_checks.check_dont_overwrite_parameters,
    estimator_checks.check_estimators_pickle,
    estimator_checks.check_fit_score_takes_y,
    estimator_checks.check_fit_idempotent,
    estimator_checks.check_fit_check_is_fitted,
    estimator_checks.check_dict_unchanged,
    estimator_checks.check_pipeline_consistency,
    estimator_checks.check_methods_sample_order_invariance,
    estimator_checks.check_methods_subset_invariance,
]


class OnRows(je.JointEmbedding):
    """Makes a graph of each row of the tables that scikit-learn's checks give."""

    def fit(self, X, y=None):
        return super().fit(self._graphs(X))

    def transform(self, X):
        return super().transform(self._graphs(X)).astype(np.float32)  # as the products are

    def _graphs(self, X):
        rows = np.asarray(X, float)
        return naive.model(rows, np.random.default_rng(0).normal(size=(6, rows.shape[1])))


@pytest.mark.parametrize("check", CHECKS_WITHOUT_DATA + CHECKS_WITH_DATA)
def test_scikit_learns_checks(check):
    estimator = OnRows(2) if check in CHECKS_WITH_DATA else je.JointEmbedding()
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_xarray_writes_every_result_fresh_or_reopened(examples, kind, tmp_path):
    fresh = KINDS[kind](examples)
    write_result(fresh, str(tmp_path / "ours.zarr"))
    for number, result in enumerate([fresh, je.open_result(tmp_path / "ours.zarr")]):
        result.to_netcdf(tmp_path / f"{number}.nc")
        xr.testing.assert_equal(xr.load_dataset(tmp_path / f"{number}.nc"), fresh)
        assert (
            je.info(tmp_path / f"{number}.nc").splitlines()[:3] == je.info(fresh).splitlines()[:3]
        )


@pytest.mark.parametrize("name", ["classes.zarr", "classes.nc"])
def test_reopened_text_works_in_scikit_learns_metrics(examples, name, tmp_path):
    je.classify(examples["fit"], "kind", refit=False, output=tmp_path / name)
    result = je.open_result(tmp_path / name)
    for observed in (result["observed"], result["kind"].values):
        assert metrics.accuracy_score(observed, result["predicted"]) == result["accuracy"]
        np.testing.assert_array_equal(
            metrics.confusion_matrix(observed, result["predicted"]), result["confusion"]
        )


@pytest.mark.parametrize("names", [["loadings_1"], ["features_2", "features_2_", "loadings_2"]])
def test_covariates_named_like_a_tables_columns_keep_their_values(cli, names, tmp_path):
    np.save(tmp_path / "graphs.npy", naive.planted(m=6, n=8)[0])
    covariates = pd.DataFrame({name: np.arange(6) + 10 * k for k, name in enumerate(names)})
    covariates.to_csv(tmp_path / "table.csv", index_label="id")
    cli("import", "graphs.npy", "--covariates", "table.csv", "-o", "g.zarr")
    cli("embed", "g.zarr", "-d", 2, "-o", "fit.csv")
    table = pd.read_csv(tmp_path / "fit.csv")
    np.testing.assert_allclose(
        table[["loadings_1", "loadings_2"]], je.embed(tmp_path / "g.zarr", 2)["loadings"]
    )
    assert sorted(table.iloc[0, -len(names) :]) == covariates.iloc[0].tolist()


def test_warnings_point_at_the_callers_line():
    stack = naive.planted(210, noise=1)[0]
    fit = je.embed(stack, 2)
    calls = [
        lambda: je.embed(stack, 3, max_passes=2),
        lambda: je.interpret(fit),
        lambda: je.linkpred(np.zeros((2, 9, 9)), methods="svd"),
        lambda: make_pipeline(je.JointEmbedding(3, max_passes=2), "passthrough").fit(stack),
    ]
    for call in calls:
        with warnings.catch_warnings(record=True, action="always") as caught:
            call()
        places = {(w.filename, w.lineno) for w in caught if w.category is je.JointEmbedWarning}
        assert places == {(__file__, call.__code__.co_firstlineno)}
