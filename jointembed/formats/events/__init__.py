"""Logs of events, as a graph for each bin of time. `delimited.edges` reads their rows.

| Module       | Its job                                              |
|--------------|------------------------------------------------------|
| `log`        | The pass over the files, which sorts events by bin   |
| `columns`    | What each column of a log holds                      |
| `times`      | How a log writes its times                           |
| `overlap`    | Events that several files have                       |
| `tally`      | The sum of each bin's events                         |
| `continuing` | Whether a log may be appended to a series            |
| `series`     | The collection, and the account of how it was read   |
"""
