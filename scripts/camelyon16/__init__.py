"""Rebuilds the lymph node encoder and the `simulated` tag of the four CAMELYON16 models."""
