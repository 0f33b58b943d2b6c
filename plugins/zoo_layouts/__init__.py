"""The layouts in which other libraries publish their models."""
