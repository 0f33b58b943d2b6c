"""Fitting the head, and fine-tuning the encoder."""
