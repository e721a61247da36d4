"""The design of a study: what is tested, beyond what, and which graphs belong together.

| Module      | Its job                                                                |
|-------------|------------------------------------------------------------------------|
| `study`     | `Design`: what the analyses ask of a study, and its sentence           |
| `discovery` | Working the design out, or stopping to ask                             |
| `settings`  | The options that state a design, or overrule the one that is found     |
| `columns`   | What a covariate holds                                                 |
| `names`     | What its name suggests                                                 |
| `targets`   | A target as contrasts between graphs                                   |
| `terms`     | The covariates that are adjusted for, as the columns of a linear model |
| `units`     | The graphs that belong together, as those of one subject or family do  |
| `copies`    | Graphs that are near copies of each other                              |
| `series`    | Graphs that follow each other in time                                  |
| `spread`    | How far each graph lies from what is expected of it                    |
| `flips`     | Sign flips of whole units, and the one loop that makes every p-value   |
| `noise`     | How much of a weighted sum of graphs is noise                          |
| `draws`     | Folds and bootstrap samples                                            |
| `linear`    | The algebra of least squares                                           |
"""
