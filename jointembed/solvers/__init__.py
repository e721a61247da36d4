"""How models are fitted. A solver takes `Passes` and gives arrays: it knows no file or Dataset.

| Module       | Fits                                                                         |
|--------------|------------------------------------------------------------------------------|
| `joint`      | A Joint Embedding by least squares. It chooses one of the next three solvers |
| `sketch_fit` | On a few mixes of the graphs: a `sketch`, perhaps from a `sample_start`      |
| `subspace`   | On the graphs' `cores`, where a sketch would be too large                    |
| `direct`     | On the graphs themselves; only greedy fits with missing pairs need that      |
| `folds`      | Several sketch fits that share their passes                                  |
| `likelihood` | The Bernoulli and Poisson models                                             |
| `baselines`  | The other embeddings                                                         |

Read `rounds` first: it is the loop that the iterative fits share. Between passes, the least-squares
solvers run `variable_projection` in memory, whose optimiser is `lbfgs`.
"""
