"""Where a matrix Σ β_k h_k h_kᵀ is large. The matrix is never formed, and has no diagonal."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import linear_sum_assignment

from jointembed import schema
from jointembed.errors import InputError
from jointembed.predict.sample import column

_MOST_GROUPS = 500
_MOST_DEFAULT_GROUPS = 12
_ENTRIES_AT_ONCE = 2**21


def vertex_groups(vertices: pd.DataFrame, by: str | None) -> pd.Series | None:
    """The column `by` of the vertex table, or else the first that looks like a grouping."""
    if by is None:
        most = min(_MOST_DEFAULT_GROUPS, len(vertices) // 2)
        texts = vertices.select_dtypes(exclude="number")
        return next((text for _, text in texts.items() if 2 <= text.nunique() <= most), None)
    groups = column(vertices, by)
    if not 1 <= groups.nunique() <= _MOST_GROUPS:
        raise InputError(
            f"'{by}' puts the vertices in {groups.nunique():,} groups, and sums are given for "
            f"1 to {_MOST_GROUPS}. Choose another column for --by."
        )
    return groups


def of_components(fit: xr.Dataset, top: int, by: str | None) -> xr.Dataset:
    """The tables of each h_k h_kᵀ. A vertex's score is its entry of h_k."""
    vertices = schema.labels(fit, "vertex")
    groups = vertex_groups(vertices, by)
    tables = [
        _tables(h[:, None], np.ones(1), h, vertices.index, groups, top)
        for h in fit["components"].values.T.astype(float)
    ]
    return xr.concat(tables, "component").assign_coords(component=fit["component"].values)


def of_effect(fit: xr.Dataset, slopes: np.ndarray, top: int, by: str | None) -> xr.Dataset:
    """The tables of Σ β_k h_k h_kᵀ. A vertex's score is the length of its row."""
    vertices = schema.labels(fit, "vertex")
    components = fit["components"].values.astype(float)
    weighted = components * slopes
    diagonal = np.sum(weighted * components, axis=1)
    squares = np.sum(weighted @ (components.T @ components) * weighted, axis=1) - diagonal**2
    scores = np.sqrt(squares.clip(0))
    return _tables(components, slopes, scores, vertices.index, vertex_groups(vertices, by), top)


def slopes_of(regression: xr.Dataset) -> np.ndarray:
    """The β_k: a regression's last terms are the loadings."""
    return regression["coefficient"].values[-regression.sizes["component"] :]


def matched_cosines(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Fits give their components in any order and sign, so they are matched one to one."""
    cosines = np.abs(one.T @ other).clip(max=1)
    return cosines[linear_sum_assignment(cosines, maximize=True)]


def effect_cosine(
    one: tuple[np.ndarray, np.ndarray], other: tuple[np.ndarray, np.ndarray]
) -> float:
    """The cosine between two effects, each given as (components, slopes)."""

    def inner(left: tuple[np.ndarray, np.ndarray], right: tuple[np.ndarray, np.ndarray]) -> float:
        overlap = (left[0].T @ right[0]) ** 2 - (left[0] ** 2).T @ right[0] ** 2
        return left[1] @ overlap @ right[1]

    lengths = np.sqrt(inner(one, one) * inner(other, other))
    return inner(one, other) / lengths if lengths else 0.0


def _tables(
    components: np.ndarray,
    slopes: np.ndarray,
    scores: np.ndarray,
    names: pd.Index,
    groups: pd.Series | None,
    top: int,
) -> xr.Dataset:
    leading = np.argsort(-np.abs(scores), kind="stable")[:top]
    rows, cols, values = top_edges(components, slopes, top)
    name = names.to_numpy()
    tables = xr.Dataset(
        {
            "vertex_score": ("vertex", scores),
            "top_vertex": ("vertex_rank", name[leading]),
            "top_vertex_score": ("vertex_rank", scores[leading]),
            "top_edge_row": ("edge_rank", name[rows]),
            "top_edge_col": ("edge_rank", name[cols]),
            "top_edge_score": ("edge_rank", values),
        },
        {"vertex_rank": np.arange(len(leading)) + 1, "edge_rank": np.arange(len(rows)) + 1},
    )
    if groups is None:
        return tables
    return tables.merge(_group_sums(components, slopes, groups)).assign_attrs(by=groups.name)


def top_edges(
    components: np.ndarray, slopes: np.ndarray, top: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and value of the entries above the diagonal that are largest in size."""
    # As U S Uᵀ with signs S, no entry exceeds the product of its two rows' lengths in U. So
    # the search goes through the vertices by length, and ends when no product is large enough.
    span, triangle = np.linalg.qr(components)
    eigenvalues, turn = np.linalg.eigh(triangle * slopes @ triangle.T)
    factors = span @ turn * np.sqrt(np.abs(eigenvalues))
    lengths = np.linalg.norm(factors, axis=1)
    order = np.argsort(-lengths, kind="stable")
    factors, lengths = factors[order], lengths[order]
    pairs, values = np.empty((0, 2), int), np.empty(0)
    start, end, floor = 0, len(order), -1.0
    while start + 1 < end:
        stop = min(start + max(1, _ENTRIES_AT_ONCE // (end - start)), end)
        entries = factors[start:stop] * np.sign(eigenvalues) @ factors[start:end].T
        found = np.argwhere(np.triu(np.abs(entries) > floor, k=1))
        pairs = np.vstack([pairs, found + start])
        values = np.concatenate([values, entries[found[:, 0], found[:, 1]]])
        if len(values) >= top:
            best = np.argpartition(-np.abs(values), top - 1)[:top]
            pairs, values = pairs[best], values[best]
            floor = np.abs(values).min() * (1 + 1e-12)  # ties need not be searched
            end = int(np.count_nonzero(lengths * lengths[min(stop, end - 1)] > floor))
        start = stop
    ranked = np.argsort(-np.abs(values), kind="stable")
    rows, cols = np.sort(order[pairs[ranked]], axis=1).T
    return rows, cols, values[ranked]


def _group_sums(components: np.ndarray, slopes: np.ndarray, groups: pd.Series) -> xr.Dataset:
    """Sums and means over the pairs within and between groups, each pair counted once."""
    by_group = pd.DataFrame(components).groupby(groups.to_numpy())
    totals, sizes = by_group.sum(), by_group.size().to_numpy()
    diagonal = pd.Series(components**2 @ slopes).groupby(groups.to_numpy()).sum().to_numpy()
    sums = totals.to_numpy() * slopes @ totals.to_numpy().T
    pairs = np.outer(sizes, sizes).astype(float)
    np.fill_diagonal(sums, np.where(sizes > 1, (sums.diagonal() - diagonal) / 2, 0))
    np.fill_diagonal(pairs, np.where(sizes > 1, sizes * (sizes - 1) / 2, np.nan))
    dims = ("row_group", "col_group")
    return xr.Dataset(
        {"group_sum": (dims, sums), "group_mean": (dims, sums / pairs)},
        dict.fromkeys(dims, totals.index.to_numpy()),
    )
