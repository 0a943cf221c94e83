"""The Study tab: from a folder of images to one corrected table."""
