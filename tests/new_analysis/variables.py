"""One number for each graph."""

from jointembed.declarations import Variable

DECLARATIONS = (Variable("norm", "graph", "Length of the graph's features", csv=True, score=True),)
