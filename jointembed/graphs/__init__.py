"""Collections of graphs, and the blocks in which they are read.

Only this package knows how a block holds its graphs, and how pairs of vertices are numbered.
"""

from jointembed.graphs.collection import Graphs, unnamed

__all__ = ["Graphs", "unnamed"]
