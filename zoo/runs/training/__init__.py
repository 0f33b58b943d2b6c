"""The life of a run, and the folder that it owns."""
