"""The small picture of an object, with its outline."""

import math
from collections.abc import Callable

import numpy as np

from levar.base.progress import in_turn
from levar.blocks.windows import Window
from levar.colour import Picture, chips_alike
from levar.objects.segmentation import Segmentation

LEAST_PIXELS = 15  # of the image across a chip
OUTLINE = (0, 229, 255)  # unlike skin, soil and plants
PicturesOf = Callable[[int], list[Picture]]  # of a plane, by its number in an object table


def chips(
    pictures_of: PicturesOf, found: Segmentation, labels: list[int], pixels: int
) -> list[np.ndarray]:
    """Each object in the middle of a square of its surroundings, `pixels` wide, and outlined.

    With a picture of each of two dates, their squares stand side by side.
    """
    shape = found.score.shape
    made = []
    for label in in_turn(labels):
        runs = found.runs_of(label)
        box = runs.bounds(0, shape)
        side = max(LEAST_PIXELS, 3 * max(box.shape) // 2 + 6)
        rows = _samples(box.rows, side, pixels)
        columns = _samples(box.columns, side, pixels)
        within = [(rows >= 0) & (rows < shape[-2]), (columns >= 0) & (columns < shape[-1])]
        rows = rows[within[0]]
        columns = columns[within[1]]
        window = Window(box.plane, slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
        rows -= rows[0]
        columns -= columns[0]

        pictures = pictures_of(box.plane)
        step = math.ceil(side / (2 * pixels))
        sparse = [slice(span.start, span.stop, step) for span in window[1:]]
        seen = np.array(chips_alike(pictures, (sparse[0], sparse[1])))
        seen = seen[:, rows // step][:, :, columns // step]
        inside = runs.mask(window)[np.ix_(rows, columns)]
        edge = outline(inside, tuple(slice(0, size) for size in inside.shape))
        seen[-1, edge == 1] = OUTLINE
        squares = np.zeros((len(pictures), pixels, pixels, 3), np.uint8)  # black past the edge
        squares[:, *np.ix_(*within)] = seen
        made.append(np.hstack(list(squares)))
    return made


def outline(labels: np.ndarray, part: tuple[slice, ...]) -> np.ndarray | None:
    """The pixels just outside the objects, in a part of a plane. A volume is left filled."""
    if labels.ndim != 2:
        return None
    wider = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in part)
    inside = labels[wider] != 0
    grown = inside.copy()
    grown[1:] |= inside[:-1]
    grown[:-1] |= inside[1:]
    grown[:, 1:] |= inside[:, :-1]
    grown[:, :-1] |= inside[:, 1:]
    grown ^= inside
    within = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(part, wider, strict=True))
    return grown[tuple(within)].view(np.uint8)


def _samples(span: slice, side: int, pixels: int) -> np.ndarray:
    """The image's index for each of `pixels`, across `side` of them around the middle of `span`."""
    start = (span.start + span.stop - side) / 2
    return np.floor(start + (np.arange(pixels) + 0.5) * side / pixels).astype(int)
