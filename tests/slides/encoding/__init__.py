"""Tests of encoding tiles, and of feature files."""
