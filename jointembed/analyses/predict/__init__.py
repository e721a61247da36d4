"""`predict`: a stored regression or classification, applied to new graphs."""
