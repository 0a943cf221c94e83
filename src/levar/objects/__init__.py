"""From a score to a mask, objects and a table."""
