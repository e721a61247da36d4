"""A few numbers for each graph, whose distances are about those between the whole graphs.

This is the count sketch. Each pair is standardised, given a random sign, and added to one of a few
buckets. A study's design reads it to notice near copies, a series, and unequal spread.
"""

from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp

from jointembed.features.pair_tables import ViewPasses
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.tables import PairTable, first_moments
from jointembed.graphs.whitening import inverse_spread
from jointembed.reduction import Rows

# The cosine between two graphs is kept to within about 1 / √buckets. More take more memory. Their
# number is prime, so that no row or column of pairs falls into only a few.
_BUCKETS = 257


def sketch_of(passes: ViewPasses, pairs: Pairs) -> np.ndarray:
    """(graph, bucket), in two passes. Missing pairs add 0."""
    n_graphs = passes.passes.n_graphs
    moments = passes(first_moments, np.ones((n_graphs, 1)))
    scale = inverse_spread(moments.deviations(0, n_graphs) / n_graphs)
    of_block = partial(_sketch_block, moments.mean(0, n_graphs), buckets_of(pairs, scale))
    sketch = passes(of_block).values
    return sketch[:, sketch.any(axis=0)]


def buckets_of(pairs: Pairs, scale: np.ndarray | float = 1) -> sp.csr_array:
    """(pair, bucket): multiplying by it gives the sketch of graphs, with pairs times `scale`."""
    # From the pair's number, so that it does not matter which other pairs are stored.
    signs = np.where(pd.util.hash_array(pairs.ids.astype(np.int64)) % 2, 1, -1)
    entries = (signs * scale).astype(np.float32), (pairs.ids % _BUCKETS).astype(np.int32)
    return sp.csr_array((*entries, np.arange(len(pairs) + 1)), (len(pairs), _BUCKETS))


def _sketch_block(mean: np.ndarray, buckets: sp.csr_array, table: PairTable) -> Rows:
    sums = _dense(table.values @ buckets) - mean @ buckets
    if table.missing is not None:
        sums += _dense(table.missing @ (buckets * mean[:, None]))
    return Rows(sums.astype(np.float32))


def _dense(product: np.ndarray | sp.sparray) -> np.ndarray:
    return product if isinstance(product, np.ndarray) else product.toarray()
