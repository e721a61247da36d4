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
    by_group = np.r_[0:20:2, 1:20:2]
    outers = [np.outer(h, h) for h in fit["components"].values[by_group].T]
    for ax, outer in zip(je.plot_components(fit).axes, outers, strict=True):
        np.testing.assert_allclose(ax.images[0].get_array(), outer)
    design = np.column_stack([regression["observed"], regression["design"][:, :-2]])
    slopes = np.linalg.lstsq(design, fit["loadings"].values)[0][0]
    effect = je.plot_effect(regression).axes[0].images[0].get_array()
    np.testing.assert_allclose(effect, np.tensordot(slopes, outers, 1), atol=1e-9)


def drawn_edges(ax):
    """Each edge's two ends, the strongest edge first."""
    return np.array([line[[0, -1]] for line in ax.collections[0].get_segments()])[::-1]


def test_a_circle_joins_the_named_vertices_of_the_significant_edges(association):
    one = association.sel(target="dose")
    names = dict(zip(one["vertex"].values, "abcdefghijklmnopqrst", strict=True))
    ends = {
        k: one[k].copy(data=[names[v] for v in one[k].values]) for k in ("edge_row", "edge_col")
    }
    figure = je.plot_network(one.assign(ends).assign_coords(vertex=list(names.values())))
    ax, bar = figure.axes
    places = {text.get_text(): np.array(text.get_position()) / 1.06 for text in ax.texts}
    assert "".join(places) == "acegikmoqsbdfhjlnprt"  # group by group
    joined = {
        "".join(name for end in edge for name, at in places.items() if np.allclose(at, end))
        for edge in drawn_edges(ax)
    }
    assert joined == {a + b for a in "abcde" for b in "abcde" if a < b}
    assert bar.get_xlim()[1] == pytest.approx(abs(one["edge_shrunk_effect"]).max())
    assert "not shown to differ" in je.plot_network(association, target="noise").texts[0].get_text()


def test_a_map_has_a_directed_components_strongest_edges_that_have_a_place():
    rng = np.random.default_rng(0)
    fit = je.embed(je.as_graphs(rng.random((4, 9, 9)), directed=True), 1)
    places = rng.uniform(0, 60, (9, 2))
    places[3, 1] = np.nan
    fit = fit.assign_coords(nodeLong=("vertex", places[:, 0]), nodeLat=("vertex", places[:, 1]))
    matrix = np.outer(fit["components"], fit["target_components"]) * (1 - np.eye(9))
    pairs = np.column_stack(np.unravel_index(np.argsort(-abs(matrix), axis=None)[:60], (9, 9)))
    ax = je.plot_network(fit, "coordinates").axes[0]
    np.testing.assert_allclose(drawn_edges(ax), places[pairs[(pairs != 3).all(axis=1)]])
    assert ax.get_xlabel().startswith("longitude")
    with pytest.raises(je.InputError, match="x, y and z in the vertex table"):
        je.plot_network(fit, "glass-brain")


@pytest.mark.parametrize("layout", ["coordinates", "glass-brain"])
def test_a_brain_is_seen_along_each_axis(association, layout):
    if layout == "glass-brain":
        pytest.importorskip("nilearn")
    first = association.sel(target="dose", edge_rank=1)
    ends = first.sel(vertex=[first["edge_row"].item(), first["edge_col"].item()])
    views = [ax for ax in je.plot_network(association, layout).axes if ax.collections][:3]
    for ax, view in zip(views, ["yz", "xz", "xy"], strict=True):
        np.testing.assert_allclose(drawn_edges(ax)[0].T, [ends[f"MNI_{k}"] for k in view])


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


def test_the_right_vertices_of_a_bipartite_network_are_squares():
    stack = np.random.default_rng(0).poisson(2, (4, 9, 5))
    graphs = je.as_graphs(stack, bipartite=True)
    circle = je.plot_network(je.embed(graphs, 1))
    discs = je.plot_communities(je.communities(graphs, 2))
    for figure, ax in ((circle, circle.axes[0]), (discs, discs.axes[1])):
        is_square = [len(path.vertices) == 5 for path in ax.collections[-1].get_paths()]
        assert is_square == [False] * 9 + [True] * 5
        key = [text.get_text() for text in figure.legends[-1].texts]
        assert key == ["left vertex", "right vertex"]
