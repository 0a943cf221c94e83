"""Rescoring from examples: what each pixel looks like, and what that does to its score."""
