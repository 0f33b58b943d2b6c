"""Errors, tables, settings and safe writes."""
