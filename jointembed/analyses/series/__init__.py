"""What `changes` and forecasts share: a series' order, its cycle, and its partly filled bins."""
