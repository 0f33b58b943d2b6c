"""The classification target: each example has one of two or more classes."""
