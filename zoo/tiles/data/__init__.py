"""Labelled tiles and whole images: their files, their tables and their pixels."""
