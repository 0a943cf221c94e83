"""The napari plugin. It holds no numerics: those are in `levar`."""
