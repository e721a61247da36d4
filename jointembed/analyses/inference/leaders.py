"""The top vertices and edges of a pattern or an event, and the variables that list them."""

from typing import Any, NamedTuple

import numpy as np


def largest_first(values: np.ndarray) -> np.ndarray:
    """The positions along the last axis, from the largest in size down. Ties keep their order."""
    return np.argsort(-np.abs(values), kind="stable")


class Leaders(NamedTuple):
    """The vertices and edges with the largest scores, in order. Vertices are given by position.

    The two sides of a directed graph are its sources and its targets. Those of a bipartite one are
    its left and its right vertices, and an undirected one has one.
    """

    vertices: np.ndarray  # (side, rank)
    vertex_scores: np.ndarray  # (side, rank)
    rows: np.ndarray  # (rank,): of the edges
    cols: np.ndarray  # (rank,)
    edge_scores: np.ndarray  # (rank,)

    def variables(self, names: np.ndarray, leading_dims: tuple[str, ...] = ()) -> dict[str, Any]:
        """A result's `top_` variables, given the vertices' `names`.

        `leading_dims` names any axes that every field has before those above.
        """
        by_vertex, by_edge = (*leading_dims, "vertex_rank"), (*leading_dims, "edge_rank")
        n_sides = self.vertices.shape[-2]
        variables: dict[str, Any] = {}
        for side, stem in enumerate(("top_vertex", "top_target_vertex")[:n_sides]):
            variables[stem] = by_vertex, names[self.vertices[..., side, :]]
            variables[f"{stem}_score"] = by_vertex, self.vertex_scores[..., side, :]
        variables["top_edge_row"] = by_edge, names[self.rows]
        variables["top_edge_col"] = by_edge, names[self.cols]
        variables["top_edge_score"] = by_edge, self.edge_scores
        return variables


def top_vertices(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions and scores (side, rank) of the largest in size of `scores` (side, vertex)."""
    order = largest_first(scores)[:, :count]
    return order, np.take_along_axis(scores, order, axis=1)
