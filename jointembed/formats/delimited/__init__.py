"""Tables in delimited text, and those in xlsx and Parquet files, which are first made such text.

Every table is opened by the same four modules:

- `lines` decodes the file, a stretch of lines at a time.
- `dialect` decides the separator and what begins a comment.
- `header` finds the header, below any titles.
- `table` joins those, and parses the columns of a long table.

`graphs` then chooses between `matrices` and `rectangles`, which are `grids`, and `edges`. The last
reads edge lists, tables of many graphs and logs alike: `edge_header` tells where their rows begin,
`roles` what each column holds, and `checks` asks about what was only assumed.
"""
