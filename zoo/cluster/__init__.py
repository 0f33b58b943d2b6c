"""Starts or joins Ray, and maps work over it. No torch."""
