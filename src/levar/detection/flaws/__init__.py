"""The flaws of real data: finding them, and mending them before a detector sees the scene."""
