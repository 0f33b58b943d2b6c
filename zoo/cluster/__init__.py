"""Starts or joins Ray, and maps work over it. Nothing here imports torch."""
