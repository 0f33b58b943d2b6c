"""The built-in evaluators of masks."""
