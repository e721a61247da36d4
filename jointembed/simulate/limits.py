"""Sizes of a simulation that no machine could finish, refused before anything is drawn."""

from jointembed.errors import InputError

MOST_WEIGHTS = 10**13  # in a collection: 40 TB if it is dense
MOST_AT_ONCE = 10**10  # numbers in one array: 40 GB in float32


def check_collection(n_graphs: int, chunk_size: int, weights_per_graph: float) -> None:
    """A dense graph has a weight for each pair, and a sparse one for each edge."""
    n_weights = n_graphs * weights_per_graph
    if n_weights > MOST_WEIGHTS:
        raise InputError(
            f"These graphs would have {n_weights:,.0f} weights in all, and the limit is "
            f"{MOST_WEIGHTS:,}. Use fewer graphs or vertices."
        )
    check_array(f"A chunk of {chunk_size:,} graphs", chunk_size * weights_per_graph, "--chunk-size")


def check_array(name: str, size: float, options: str) -> None:
    """Refuse an array of too many numbers, and name the `options` that would shrink it."""
    if size > MOST_AT_ONCE:
        raise InputError(
            f"{name} would take {size:,.0f} numbers in memory, and the limit is {MOST_AT_ONCE:,}. "
            f"Lower {options}."
        )
