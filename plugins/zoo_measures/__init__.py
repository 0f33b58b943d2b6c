"""The built-in measures of a vessel mask."""
