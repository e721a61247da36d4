"""Tables in delimited text, and those in xlsx and Parquet files, which are first made such text.

Every table is opened by the same four modules:

- `lines` decodes the file, a stretch of lines at a time.
- `dialect` decides the separator and what begins a comment.
- `header` finds the header, below any titles.
- `table` joins those, and parses the columns of a long table.

`graphs` then chooses between `matrices` and `edges`. The second reads edge lists, tables of many
graphs and logs alike: `roles` tells what each column holds, by the words in `headings`, and
`checks` asks about what was only assumed.
"""
