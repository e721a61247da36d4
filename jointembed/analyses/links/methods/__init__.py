"""The methods that score pairs. `table` has an entry for each, and says how to add one."""
