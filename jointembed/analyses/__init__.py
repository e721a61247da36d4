"""A folder for each row of `verbs.VERBS`: its settings, work, variables, narration and figures."""
