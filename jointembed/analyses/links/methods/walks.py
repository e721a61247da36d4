"""Counting short walks in a large sparse graph, in a loop that Numba compiles."""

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
    third_step: float,
) -> np.ndarray:
    """(pair,): the walks of two steps, plus `third_step` times those of three.

    A walk counts for the weight of its second vertex. The pairs must be sorted by their `starts`.
    The offsets and neighbours are the CSR arrays of the adjacency matrix, and of its transpose.
    """
    sums = np.zeros(len(starts))
    # The walks of two steps to each vertex. An entry holds only for the start in `reached_from`,
    # which saves clearing the array for each start.
    two_steps = np.zeros(len(weights))
    reached_from = np.full(len(weights), -1)
    for pair in range(len(starts)):
        start, end = starts[pair], ends[pair]
        if pair == 0 or start != starts[pair - 1]:
            for middle in out_neighbours[out_offsets[start] : out_offsets[start + 1]]:
                for vertex in out_neighbours[out_offsets[middle] : out_offsets[middle + 1]]:
                    so_far = two_steps[vertex] if reached_from[vertex] == start else 0.0
                    two_steps[vertex] = so_far + weights[middle]
                    reached_from[vertex] = start
        if reached_from[end] == start:
            sums[pair] = two_steps[end]
        if third_step:
            for vertex in in_neighbours[in_offsets[end] : in_offsets[end + 1]]:
                if reached_from[vertex] == start:
                    sums[pair] += third_step * two_steps[vertex]
    return sums
