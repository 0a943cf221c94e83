"""Between napari's layers and the core's scenes, scores and masks."""

from napari_levar.layers.scenes import data_of

__all__ = ["data_of"]
