"""What `changes` and forecasts share: the order of a series, its snapshots in brief, its cycle."""
