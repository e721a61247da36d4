"""Users' files and in-memory objects, turned into collections."""
