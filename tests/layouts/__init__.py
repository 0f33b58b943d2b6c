"""Tests of the layouts, and of the encoders that they need."""
