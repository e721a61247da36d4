"""`init`: drafting a job file from a user's files.

`reading` tries imports until one fits, `proposal` chooses the analyses that suit those graphs, and
`text` writes both as TOML. `run` has the public function.
"""
