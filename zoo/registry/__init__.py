"""Finds plugins and named models without importing them."""
