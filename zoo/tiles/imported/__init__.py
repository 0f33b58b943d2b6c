"""Tile classifiers that other libraries trained."""
