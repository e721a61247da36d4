"""`cluster-graphs`: the kinds of graphs in a collection, by their shape and not their size."""
