"""Logs of events, as a graph for each bin of time."""
