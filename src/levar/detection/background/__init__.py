"""What the background of a scene is like: a fixed sample of it, and robust fits of that."""
