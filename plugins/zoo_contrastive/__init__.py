"""The built-in image-text objectives."""
