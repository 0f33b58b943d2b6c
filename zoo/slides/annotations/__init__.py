"""Pathologists' annotations, from any supported file, as shapes in level-0 pixels. No torch."""
