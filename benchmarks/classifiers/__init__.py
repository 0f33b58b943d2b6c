"""The commands that measure image classifiers."""
