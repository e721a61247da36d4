"""`embed` and `project`."""
