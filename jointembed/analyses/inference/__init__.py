"""What the analyses of a fit share: the graphs in use, refitting, and tables of patterns."""
