"""Clutter: the evidence that lasts along a line, as on a road, a shore or rough ground.

Each kind of evidence is divided by its clutter. The logarithm of that ratio is called a level.
"""

from dataclasses import dataclass

import numpy as np

from levar.blocks.tiles import Tile
from levar.detection.detectors.spectral.contrast import Core
from levar.detection.detectors.spectral.morphology import opened_by_lines

TILE_PIXELS = 2**18  # large beside a halo of some tens of pixels, yet within the cache

_POINTS = 7  # about so many each way are enough to follow a line
_BESIDE = 0.2  # of its half length: so far beside a line, its clutter still counts


def from_middle(tile: Tile, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Where the tile starts, seen from the middle of an image of `shape`."""
    return tuple(start - side // 2 for start, side in zip(tile.origin, shape, strict=True))


@dataclass(frozen=True)
class Lines:
    """Lines that run `half_length` pixels each way. Long ones are followed on a coarse grid."""

    half_length: int

    @property
    def halo(self) -> int:
        """How far away a pixel can affect the clutter."""
        return (2 * self._half_cells + self._spread_cells + 1) * self._cell

    def clutter(self, evidence: np.ndarray, core: Core, origin: tuple[int, ...]) -> np.ndarray:
        """That of `core`, which starts at `origin` from the image's middle. Both are logarithms.

        Where no line fits, the clutter is that of average ground.
        """
        cell = self._cell
        holding = []  # for each axis: the cell of each pixel of the core
        for axis, (side, start) in enumerate(zip(core, origin, strict=True)):
            # The grid is tied to the middle, so that neither tiles nor a frame of no-data show.
            overhang = (start - side.start) % cell
            last = evidence.shape[axis] - 1
            centres = np.arange(-overhang, last + 1, cell) + cell // 2
            evidence = evidence.take(centres.clip(0, last), axis) if cell > 1 else evidence
            holding.append((np.arange(side.start, min(side.stop, last + 1)) + overhang) // cell)
        clutter = opened_by_lines(evidence, self._half_cells, self._spread_cells)
        clutter[np.isinf(clutter)] = 0
        return clutter.take(holding[1], 1).take(holding[0], 0) if cell > 1 else clutter[core]

    @property
    def _cell(self) -> int:
        return max(round(self.half_length / _POINTS), 1)

    @property
    def _half_cells(self) -> int:
        return round(self.half_length / self._cell)

    @property
    def _spread_cells(self) -> int:
        return round(_BESIDE * self.half_length / self._cell)
