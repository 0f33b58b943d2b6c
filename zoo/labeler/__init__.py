"""Finds the findings in radiology reports, by rules over a vocabulary."""
