"""The settings of an analysis: declared once, with their checks, text forms, presets and file."""
