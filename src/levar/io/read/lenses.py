"""The bands of a camera with a lens for each, brought onto the pixels of one of them."""

import numpy as np

from levar.alignment.aligning import MismatchError, align
from levar.blocks.field import Field
from levar.labelled.variable import with_nan
from levar.scene import Scene

_GREEN = 560  # nm. Plants are neither darkest nor brightest here, and every such camera has it.


def with_lenses_aligned(scene: Scene) -> Scene:
    """`scene`, whose wavelengths rise, on the pixels of its green band.

    Each band is aligned to the one next nearer to green, since the red edge looks more like the
    near infrared than green does. A band that cannot be aligned is marked as bad: it would show
    each object a second time.
    """
    wavelengths = np.asarray(scene.wavelengths)
    cube = with_nan(np.asarray(scene.data), scene.nodata).astype(np.float32)
    green = int(np.abs(wavelengths - _GREEN).argmin())
    is_aligned = np.ones(len(cube), bool)
    covered = np.ones(scene.shape, bool)
    for outwards in (range(green + 1, len(cube)), range(green - 1, -1, -1)):
        fixed = green
        for band in outwards:
            try:
                alignment = align(cube[band], cube[fixed])
            except MismatchError:
                is_aligned[band] = False
                continue
            cube[band] = alignment.warp(Field.of(cube[band]))[0]
            covered &= np.isfinite(cube[band])
            fixed = band
    notes = []
    if is_aligned.sum() > 1:
        notes.append(f"The lenses were aligned to that of {wavelengths[green]:g} nm.")
    if not is_aligned.all():
        failed = ", ".join(f"{nm:g}" for nm in wavelengths[~is_aligned])
        notes.append(f"The bands at {failed} nm could not be aligned, and are marked as bad.")
    return scene.replace(
        data=cube,
        nodata=None,
        valid=None if covered.all() else covered,
        good_bands=None if is_aligned.all() else is_aligned,
        notes=(*scene.notes, *notes),
    )
