"""The commands that rebuild the shipped models and the reference pages."""
