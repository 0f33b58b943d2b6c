"""The built-in slide aggregators."""
