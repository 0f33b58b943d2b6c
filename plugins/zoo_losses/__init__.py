"""The built-in segmentation losses, one a file."""
