"""Splitting each graph's pairs into those that methods train on and those they are tested on."""
