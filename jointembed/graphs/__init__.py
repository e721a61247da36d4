"""Collections of graphs, and the blocks in which they are read.

Only this package knows whether a block holds its graphs densely or sparsely, and only its
`PairSpace` knows which pairs of vertices exist and how they are numbered.
"""

from jointembed.graphs.collection import Graphs, unnamed

__all__ = ["Graphs", "unnamed"]
