"""What the names, coordinates and attributes of an array say, in a file or in xarray."""
