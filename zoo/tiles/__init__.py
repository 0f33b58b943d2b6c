"""Tile models: an encoder and a linear head, fine-tuned on labelled tiles."""
