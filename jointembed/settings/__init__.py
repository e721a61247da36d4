"""Each verb's options, declared once. Flags, job files and Python calls all build these."""
