"""Rebuilds the `lesions` tag of the four CAMELYON16 models, and their encoder."""
