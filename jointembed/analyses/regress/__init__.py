"""`regress`: does a trait depend on the loadings, and how well do they predict it?"""
