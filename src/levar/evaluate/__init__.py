"""Scores and masks against the truth."""
