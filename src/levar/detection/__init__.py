"""From a scene and a recipe to a score."""
