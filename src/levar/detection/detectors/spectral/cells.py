"""A coarse grid of square cells, on which what is wide costs little to follow."""

from dataclasses import dataclass

import numpy as np

Core = tuple[slice, ...]
Point = tuple[float, ...]


@dataclass(frozen=True)
class Cells:
    """Cells with an odd `side`, over a window in which the image's middle lies at `middle`.

    They are symmetric about that, so every tile and every flip of an image has the same cells.
    """

    side: int
    middle: Point

    def centres(self, image: np.ndarray) -> np.ndarray:
        """The pixel at the centre of each cell, in any planes; NaN where that lies outside."""
        if self.side == 1:
            return image
        pads = [(0, 0)] * (image.ndim - 2)
        firsts = [self.side // 2 - before for before in self._overhang]
        inside = image[..., firsts[0] % self.side :: self.side, firsts[1] % self.side :: self.side]
        every = self.holding(tuple(slice(0, size) for size in image.shape[-2:]))
        for first, found, cells in zip(firsts, inside.shape[-2:], every, strict=True):
            pads.append((int(first < 0), cells.stop - found - (first < 0)))
        return np.pad(inside, pads, constant_values=np.nan)

    def holding(self, core: Core) -> Core:
        """The cells that hold the pixels of `core`."""
        sides = zip(core, self._overhang, strict=True)
        return tuple(
            slice((s.start + n) // self.side, -(-(s.stop + n) // self.side)) for s, n in sides
        )

    def to_pixels(self, values: np.ndarray, core: Core) -> np.ndarray:
        """From the `values` of the cells that hold `core`, those of its pixels."""
        if self.side == 1:
            return values
        for axis in 1, 0:
            pixels = np.arange(core[axis].start, core[axis].stop)
            cells = (pixels + self._overhang[axis]) // self.side
            values = values.take(cells - cells[0], axis)
        return values

    @property
    def _overhang(self) -> list[int]:
        """How far before the window the first cell starts: so far that whole cells are mirrored."""
        half = (self.side + 1) // 2  # twice this is 1, modulo the side
        return [-round(2 * at + 1) * half % self.side for at in self.middle]
