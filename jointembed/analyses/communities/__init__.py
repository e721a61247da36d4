"""`communities`: the groups that the vertices form, from all graphs together.

`ties` prepares the graphs, `starts` proposes groupings from their eigenvectors, `block_model`
judges and refines those, and `number` chooses how many groups there are.
"""
