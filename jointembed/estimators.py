"""Joint Embedding as a scikit-learn transformer."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import InputTags, Tags
from sklearn.utils.validation import check_is_fitted

from jointembed.analyses.embed.run import embed, project
from jointembed.formats.objects import as_graphs
from jointembed.models.joint import JointModel


@dataclass(eq=False, repr=False)
class JointEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turns each graph into a short vector of features.

    The X of `fit` and `transform` is anything that `jointembed.embed` takes. After fitting,
    `components_` is (d, n), `loadings_` is (m, d), and `result_` is the whole Dataset. Directed
    graphs have their sources in `components_`, and their targets in `target_components_`.
    Bipartite graphs have their rows in the first, and their columns in the second.

    Parameters
    ----------
    n_components : int or "auto"
        The number of components. This and the other parameters are those of `jointembed.embed`.
    directed : bool
        Whether an array's graphs are directed, from row to column, and so need not be symmetric.
    bipartite : bool
        Whether an array's rows and columns are different vertices, such as users and items.

    Examples
    --------
    >>> je.JointEmbedding(n_components=2).fit(graphs).transform(graphs.take([0, 1, 2])).shape
    (3, 2)
    """

    n_components: int | Literal["auto"] = 10
    _: KW_ONLY
    method: str = "joint"
    loss: str = "squared"
    vertex_effects: bool = False
    weights: str = "raw"
    center: bool = False
    diagonal: str = "ignore"
    debias: bool = False
    restarts: int = 0
    max_components: int = 20
    tolerance: float = 1e-5
    max_passes: int | None = None
    device: str = "cpu"
    seed: int = 0
    workers: int | None = None
    scheduler: str | None = None
    directed: bool = False
    bipartite: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the components from the graphs X. scikit-learn passes a `y`, which is not used."""
        options = self.get_params()
        kind: dict[str, Any] = {
            name: True for name in ("directed", "bipartite") if options.pop(name)
        }
        graphs = as_graphs(X, **kind) if kind else X
        self.result_ = embed(graphs, **options)
        self._n_features_out = self.result_.sizes["feature"]
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and give the features (graph, feature) of X without a further pass."""
        return self.fit(X).result_["features"].values.copy()

    def transform(self, X: Any) -> np.ndarray:
        """The features (graph, feature) of the graphs X."""
        check_is_fitted(self)
        place = {"device": self.device, "workers": self.workers, "scheduler": self.scheduler}
        return project(self.result_, X, **place)["features"].values

    @property
    def components_(self) -> np.ndarray:
        return self._side(0)

    @property
    def target_components_(self) -> np.ndarray:
        """Of undirected graphs, these are the `components_`."""
        return self._side(-1)

    @property
    def loadings_(self) -> np.ndarray:
        return self._result_with("loadings")["loadings"].values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(two_d_array=False, three_d_array=True, allow_nan=True)
        return tags

    def _side(self, side: int) -> np.ndarray:
        model = JointModel.from_dataset(self._result_with("components"), with_mean=False)
        return model.sides[side, model.space.side_vertices[side]].T

    def _result_with(self, name: str) -> xr.Dataset:
        if name not in self.result_:
            raise AttributeError(f"The method '{self.method}' has no {name}. See `result_`.")
        return self.result_
