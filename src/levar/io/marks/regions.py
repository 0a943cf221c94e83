"""The parts of a region that has several labels or names, which are counted apart."""

from pathlib import Path

import numpy as np

from levar.base.arrays import Array
from levar.io.marks.canvas import Canvas
from levar.io.read.reading import read
from levar.io.read.registry import OUTLINE_SUFFIXES, format_of

_MOST_PARTS = 32  # more are the soft edge of one region, or names of single objects


def regions_in(labels: Array, shape: tuple[int, ...]) -> dict[str, Array]:
    """The parts of a region that was painted with several labels, such as "region 2"."""
    if labels.shape != shape[-2:] or labels.dtype.kind not in "iu" or labels.max() > _MOST_PARTS:
        return {}
    used = [label for label in np.unique(np.asarray(labels)).tolist() if label > 0]
    return {f"region {label}": labels == label for label in used} if len(used) > 1 else {}


def regions_in_file(path: Path, canvas: Canvas) -> dict[str, Array]:
    """The same for a file of labels or outlines, which has been read as a region already."""
    if path.suffix.lower() in OUTLINE_SUFFIXES:
        from levar.io.marks.drawn import named_outlines

        named = named_outlines(path, canvas, _MOST_PARTS)
        return named if len(named) > 1 else {}
    if format_of(path) == "picture":
        from levar.io.formats.camera import upright
        from levar.io.formats.picture import open_picture, orientation_of

        with open_picture(path) as picture:
            if picture.mode == "P":  # its indices are the labels, whatever their colours
                return regions_in(
                    upright(np.asarray(picture), orientation_of(picture)), canvas.shape
                )
    try:
        return regions_in(read(path, truth_variable="").data, canvas.shape)
    except ValueError:  # a file of several arrays, of which none is plainly the image
        return {}
