"""Maps, tables and figures as files."""
