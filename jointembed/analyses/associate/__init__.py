"""`associate`: is a trait in the graphs, and where?"""
