"""What is drawn is what the data say."""

import numpy as np
import pytest
from matplotlib.colors import to_hex

import jointembed as je


def test_the_mean_graph_is_the_mean_of_the_matrices():
    graphs = je.simulate_mreg(graphs=6, vertices=9, self_loops=True, chunk_size=4)
    drawn = je.plot_graphs(graphs).axes[0].images[0].get_array()
    np.testing.assert_allclose(drawn, graphs.to_xarray().values.mean(axis=0), atol=1e-6)


def test_histograms_count_every_graph_and_vertex(graphs):
    _, edges, degrees, _ = je.plot_graphs(graphs).axes
    assert [sum(bar.get_height() for bar in ax.patches) for ax in (edges, degrees)] == [12, 20]


def test_the_loss_curve_is_that_of_least_squares_on_the_first_components(graphs, fit):
    rows, cols = np.triu_indices(graphs.n_vertices, 1)
    weights = graphs.to_xarray().values[:, rows, cols].T.astype(float)
    outer = fit["components"].values[rows] * fit["components"].values[cols]
    losses = [np.linalg.lstsq(outer[:, :k], weights)[1].sum() / np.sum(weights**2) for k in (1, 2)]
    np.testing.assert_allclose(je.plot_loss(fit).axes[0].lines[0].get_ydata(), losses, rtol=1e-4)


def test_each_graph_has_its_loadings_and_the_colour_of_its_class(fit):
    fit = fit.assign_coords(kind=("graph", ["a", "b", ""] * 4))
    figure = je.plot_loadings(fit, "kind")
    points, legend = figure.axes[0].collections[0], figure.legends[0]
    meanings = {
        to_hex(mark.get_facecolor()[0]): text.get_text()
        for mark, text in zip(legend.legend_handles, legend.get_texts(), strict=True)
    }
    drawn = zip(points.get_offsets().tolist(), points.get_facecolors(), strict=True)
    expected = zip(fit["loadings"].values.tolist(), ["a", "b", "(missing)"] * 4, strict=True)
    assert sorted((xy, meanings[to_hex(color)]) for xy, color in drawn) == sorted(expected)


def test_matrices_are_the_components_and_their_weighted_sum(fit, regression):
    outers = [np.outer(h, h) for h in fit["components"].values.T]
    for ax, outer in zip(je.plot_components(fit).axes, outers, strict=True):
        np.testing.assert_allclose(ax.images[0].get_array(), outer)
    design = np.column_stack([regression["observed"], regression["design"][:, :-2]])
    slopes = np.linalg.lstsq(design, fit["loadings"].values)[0][0]
    effect = je.plot_effect(regression).axes[0].images[0].get_array()
    np.testing.assert_allclose(effect, np.tensordot(slopes, outers, 1), atol=1e-9)


def test_top_vertices_are_named_in_order(fit):
    fit = fit.assign_coords(vertex=list("abcdefghijklmnopqrst"))
    labels = je.plot_top_vertices(fit, top=3).axes[1].get_yticklabels()
    largest = abs(fit["components"][:, 1].to_pandas()).nlargest(3).index
    assert [label.get_text() for label in labels] == list(largest)


def test_reconstructions_are_cut_at_the_threshold(links):
    panels = {ax.get_title("left"): ax for ax in je.plot_reconstructions(links).axes}
    scores = links["example_scores"].sel({"method": "svd", "rank": 2})[0]
    np.testing.assert_array_equal(panels["svd, rank 2"].images[0].get_array(), scores >= 0.2)
    assert list(panels) == ["input", "svd, rank 2", "sgd, rank 2", "mean"]


def test_the_wrong_result_or_covariate_is_explained(fit):
    with pytest.raises(je.InputError, match="as from classify"):
        je.plot_confusion(fit)
    with pytest.raises(je.InputError, match="Did you mean 'age'"):
        je.plot_loadings(fit.assign_coords(age=fit["residual"]), "ages")
