"""Leverage against another reference: a known spectrum, clean scans, or an earlier image."""
