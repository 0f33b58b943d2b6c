"""Adding answers to a folder that has some, and joining those of several models."""
