"""A study: a folder of images that are counted with the same settings."""
