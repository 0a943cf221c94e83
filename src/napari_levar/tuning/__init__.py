"""Everything in napari that follows from a score layer: the mask, the ROC, review and study."""
