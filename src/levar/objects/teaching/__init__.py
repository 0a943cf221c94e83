"""Learning from decided objects: what objects look like, their groups, and lessons."""
