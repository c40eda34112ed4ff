"""A generated grocer, as files and trading live, and a small purchasing system."""
