"""Link prediction: hold pairs out of each graph, score them by several methods, and compare."""
