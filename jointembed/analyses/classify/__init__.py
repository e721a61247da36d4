"""`classify`: does the embedding tell classes apart, on graphs that it was not fitted to?"""
