"""A folder for each row of `verbs.VERBS`: its settings, its work, its summary and its figures."""
