"""Judging every run on a few graphs, as a worker does, and recording that in arrays."""
