"""Judges a model on test images: zero-shot, a linear probe, fine-tuning and retrieval."""
