"""The algebra of least squares. A *span* is a matrix with orthonormal columns."""

import numpy as np
import scipy.sparse as sp

# Loadings come from single-precision weights, so a singular value below this share is rounding.
RANK_TOLERANCE = 1e-6


def standardized(columns: np.ndarray) -> np.ndarray:
    """Centred columns of unit length; a constant one becomes zero."""
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > RANK_TOLERANCE / 10 * np.linalg.norm(columns, axis=0)
    return centred / np.where(varies, lengths, np.inf)


def basis(columns: np.ndarray, beyond: np.ndarray | None = None) -> np.ndarray:
    """(graph, rank): a span of what `columns` (graph, k) add to the span `beyond`.

    Without `beyond`, it is the span of an intercept and the columns, with the intercept first.
    """
    if beyond is None:
        intercept = np.full((len(columns), 1), len(columns) ** -0.5)
        return np.hstack([intercept, basis(columns, intercept)])
    return span(standardized(columns), beyond)


def span(columns: np.ndarray, beyond: np.ndarray | None = None) -> np.ndarray:
    """As `basis`, but with no intercept and no centring. The columns must be of similar lengths."""
    added = columns if beyond is None else residuals(columns, beyond)
    vectors, singular_values, _ = np.linalg.svd(added, full_matrices=False)
    longest = np.linalg.norm(columns, axis=0).max(initial=0)
    return vectors[:, singular_values > RANK_TOLERANCE * longest]


def extended(span: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A `span` that has the intercept, followed by what the `columns` add to it."""
    return np.hstack([span, basis(columns, span)])


def leading_axes(values: np.ndarray, count: int) -> np.ndarray:
    """(graph, axis): a span of the scores of `values` (graph, k) on their first principal axes."""
    if values.shape[1] > len(values):
        squares, scores = np.linalg.eigh(values @ values.T)
    else:
        squares, axes = np.linalg.eigh(values.T @ values)
        scores = values @ axes[:, -count:] / np.sqrt(squares[-count:].clip(min=1e-300))
    is_more_than_rounding = squares[-count:] > RANK_TOLERANCE * squares.max(initial=0)
    return scores[:, -count:][:, is_more_than_rounding]


def residuals(values: np.ndarray, span: np.ndarray) -> np.ndarray:
    """What least squares on the `span` leaves of the `values` (graph, ...)."""
    return values - span @ (span.T @ values)


def leverages(span: np.ndarray) -> np.ndarray:
    """(graph,): the diagonal of the hat matrix span · spanᵀ."""
    return (span**2).sum(axis=1)


def r_squared(target: np.ndarray, errors: np.ndarray) -> float:
    return 1 - np.sum(errors**2) / np.sum((target - target.mean()) ** 2)


def predictions(columns: np.ndarray, target: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The target of the rows in the mask `held_out`, by least squares on the other rows."""
    columns = standardized(columns)
    training = ~held_out
    centre = columns[training].mean(axis=0)
    mean = target[training].mean()
    slopes = np.linalg.lstsq(columns[training] - centre, target[training] - mean, RANK_TOLERANCE)[0]
    return mean + (columns[held_out] - centre) @ slopes


def left_out_errors(hat_root: np.ndarray, errors: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """The errors that each set of graphs would have, had a linear fit been made without it.

    These are the PRESS residuals, for sets. With the hat matrix H, and the errors e of the fit to
    all graphs, those of a set S are (I − H_SS)⁻¹ e_S. Where a set alone determines part of the
    fit, that inverse does not exist, and that part of its error is given as 0.

    Parameters
    ----------
    hat_root : (graph, k)
        H = hat_root · hat_rootᵀ. For least squares, it is the span.
    errors : (graph, output)
    sets : (graph,)
        The number of each graph's set.
    """
    left_out = np.empty_like(errors)
    for members in sets_by_size(sets):
        # With H_SS = U diag(s²) Uᵀ, the inverse is I + U diag(1 / (1 − s²) − 1) Uᵀ.
        vectors, singular_values, _ = np.linalg.svd(hat_root[members], full_matrices=False)
        remainder = 1 - singular_values**2
        growth = 1 / np.where(remainder > 1e-10, remainder, np.inf) - 1
        along_vectors = vectors.mT @ errors[members]
        left_out[members] = errors[members] + vectors @ (growth[..., None] * along_vectors)
    return left_out


def cross_validated(
    columns: np.ndarray, target: np.ndarray, fold_of_graph: np.ndarray
) -> np.ndarray:
    """(graph,): `predictions` for every fold, in closed form, so many cost no more than few.

    A fold that may alone determine a term gets NaN. Its leverages add up to 1 or more.
    """
    span = basis(columns)
    errors = left_out_errors(span, residuals(target, span)[:, None], fold_of_graph)
    is_determining = np.bincount(fold_of_graph, leverages(span)) > 1 - 1e-4
    return np.where(is_determining[fold_of_graph], np.nan, target - errors[:, 0])


def membership(units: np.ndarray) -> sp.csr_array:
    """(unit, graph): 1 where the graph is of the unit."""
    return sp.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))


def unit_sums(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """A row for each unit: the sum of `values` (graph, ...) over its graphs."""
    return membership(units) @ values


def unit_means(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """(unit, k), for `values` (graph, k)."""
    return unit_sums(values, units) / np.bincount(units)[:, None]


def sets_by_size(sets: np.ndarray) -> list[np.ndarray]:
    """For each size of set, an array with one set's members in each row."""
    set_by_set = np.argsort(sets, kind="stable")
    sizes = np.bincount(sets)[sets[set_by_set]]
    return [set_by_set[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
