"""Pictures and annotations that people look at."""
