"""The Tune and review dock, and its tabs."""
