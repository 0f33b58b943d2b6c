"""The built-in segmentation networks, one a file."""
