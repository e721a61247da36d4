"""`import` and `simulate`, which make collections, and how a collection is shown."""
