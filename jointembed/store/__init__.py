"""Collections, results and checkpoints on a disk or on S3.

| Job                          | Modules                                                       |
|------------------------------|---------------------------------------------------------------|
| What the other packages use  | `collections`, `append`, `results`, `checkpoints`, `arrays`   |
| Opening                      | `opening`, then `migration` and `origins`                     |
| The format                   | `root`, `datasets`, `weights`, `columns`, `netcdf`, `tables`  |
| Writing whole or not at all  | `atomic`, `drafts`, `journal`, and its steps `disk`, `bucket` |
| What an output must not harm | `inputs`, `ownership`, `litter`                               |
| Noticing damage              | `damage`, `verification`                                      |
| Paths and URLs               | `location`                                                    |
"""
