"""From a score to a threshold, a mask, objects and their table."""
