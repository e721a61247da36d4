"""Link prediction: hide some pairs of each graph, score them by several methods, and compare.

| Job                                         | Where                                     |
|---------------------------------------------|-------------------------------------------|
| Which pairs are hidden                      | `splits`                                  |
| How pairs are scored                        | `methods`; `methods.table` lists them all |
| How good some scores are                    | `metrics`                                 |
| Judging every method on one graph           | `evaluation`                              |
| What will run, and whether it can           | `plan`                                    |
| Choosing a method's rank                    | `rank_choice`                             |
| Running it on all graphs                    | `holdout`, or `forecast` for a series     |
| Making the result, and reading it           | `result`, `standings`, `chance`           |

A *run* is one method at one rank. A *trial* is one graph under one split.
"""
