"""An earlier image, and how it lies on the later one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from levar.alignment.warping import Alignment
from levar.scene import Scene


@dataclass(frozen=True, eq=False)
class Earlier:
    """The `scene` as it was given, and its `alignment`; or else why there is none."""

    scene: Scene
    alignment: Alignment | None
    mismatch: str = ""

    @cached_property
    def aligned(self) -> Scene | None:
        """All its bands on the later image's pixels, with NaN where it shows nothing."""
        if self.alignment is None:
            return None
        scene = self.scene
        usable = scene.with_data(scene.unflagged_bands)
        warped = self.alignment.warp(scene.replace(region=None).field(usable))
        return Scene(
            warped[np.searchsorted(usable, range(scene.band_count)).clip(max=len(usable) - 1)]
            if len(usable) < scene.band_count
            else warped,
            scene.wavelengths,
            channel_axis=0,
            good_bands=np.isin(range(scene.band_count), usable),
            display_bands=scene.display_bands,
            name=scene.name,
        )
