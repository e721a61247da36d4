"""How the result of a sweep is shown. `job.sweep` makes it."""
