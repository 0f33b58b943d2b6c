"""The commands that measure what Ray costs, and what further workers gain."""
