"""One function for each verb. The command line and job files call these."""
