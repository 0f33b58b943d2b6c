"""Mask files to scores. Nothing here imports torch."""
