"""The built-in tile encoders."""
