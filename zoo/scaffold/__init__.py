"""The package that `zoo plugin new` writes."""
