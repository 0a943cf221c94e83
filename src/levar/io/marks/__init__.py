"""Truth and regions: maps, tables of points, and outlines."""
