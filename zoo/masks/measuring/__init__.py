"""From one mask to its numbers, and from many to their agreement and their groups."""
