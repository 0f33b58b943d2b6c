"""A Ray cluster on loopback, and searches that need none."""
