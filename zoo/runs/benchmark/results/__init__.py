"""From the entries' scores to the standings, and their tables and pictures."""
