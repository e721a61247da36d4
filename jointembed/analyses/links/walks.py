"""Counting short walks in a large sparse graph, in a compiled loop."""

import numpy as np

from jointembed.graphs.edge_products import compiled


@compiled
def walk_sums(
    starts: np.ndarray,
    ends: np.ndarray,
    out_offsets: np.ndarray,
    out_neighbours: np.ndarray,
    in_offsets: np.ndarray,
    in_neighbours: np.ndarray,
    weights: np.ndarray,
    third: float,
) -> np.ndarray:
    """As `heuristics._walks` describes, for pairs that are sorted by their start."""
    sums = np.zeros(len(starts))
    reached, reached_from = np.zeros(len(weights)), np.full(len(weights), -1)
    for pair in range(len(starts)):
        start, end = starts[pair], ends[pair]
        if pair == 0 or start != starts[pair - 1]:
            for middle in out_neighbours[out_offsets[start] : out_offsets[start + 1]]:
                for vertex in out_neighbours[out_offsets[middle] : out_offsets[middle + 1]]:
                    earlier = reached[vertex] if reached_from[vertex] == start else 0.0
                    reached[vertex], reached_from[vertex] = earlier + weights[middle], start
        if reached_from[end] == start:
            sums[pair] = reached[end]
        if third:
            for vertex in in_neighbours[in_offsets[end] : in_offsets[end + 1]]:
                if reached_from[vertex] == start:
                    sums[pair] += third * reached[vertex]
    return sums
