"""`regress`: does a number depend on the graphs, and how well do they predict it?"""
