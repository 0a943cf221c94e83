"""From a file to a Scene: choosing its array, its axes, its truth and its wavelengths."""
