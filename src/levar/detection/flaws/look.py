"""All that the survey needs of a scene, from one read: its band mean, and samples of its lines."""

from dataclasses import dataclass, replace

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import as_dask, keep, keep_all
from levar.blocks.field import Field, has_data
from levar.coverage import has_enough, known_mean, may_lack_data
from levar.detection.detectors.strips import Strips, read_strips, rows_to_sample, values_in
from levar.detection.flaws.elements import ROWS
from levar.detection.flaws.outline import computed, ends_of
from levar.engine.channels import channel_mean

# A sample of columns touches the whole of a file, and is as long as the scene.
_MOST_TURNED, _MOST_TURNED_SAMPLE = 2**30, 2**25


@dataclass(frozen=True, eq=False)
class Look:
    """`image` is the mean of the bands that each pixel has, and NaN where those are too few.

    Attributes
    ----------
    scored, partial
        How many pixels are not NaN, and how many of those lack a band.
    zeros, low, high, sides
        The count of the image's zeros, its extremes, and the values along its four edges.
    strips
        Those of the field and, if they were asked for, of the field turned.
    """

    image: Array
    scored: int
    partial: int
    zeros: int
    low: float
    high: float
    sides: list[np.ndarray]
    strips: list[Strips]

    def strips_within(self, field: Field) -> list[Strips]:
        """The strips in `field`'s mask; or new ones, where most turned out to hold nothing."""
        found = []
        images = self.image, self.image.T
        for view, image, first in zip(views_of(field), images, self.strips, strict=False):
            strips = first.within(view.mask)
            usable = strips.field
            if self.scored < field.pixels:
                usable = usable.within(has_enough(known_mean(usable)[1], field.channels))
            if len(strips.rows) < view.shape[0] and 4 * count_in(usable) < count_in(first.field):
                strips = read_strips(view, rows_to_sample(view.within(image == image)))
            found.append(strips)
        return found


def look_at(field: Field, turned_too: bool) -> Look:
    if not isinstance(field.data, np.ndarray):
        # If the samples hung on other chunks than the mean, Dask would hold many while it waits.
        field = replace(field, data=as_dask(field), bands=None)
        grid = channel_mean(field).chunks
        field = replace(field, data=field.data.rechunk({1: grid[0], 2: grid[1]}, method="tasks"))
    views = views_of(field)[: 1 + (turned_too and _can_turn(field))]
    rows = [rows_to_sample(field), *(rows_to_sample(view, ROWS // 2) for view in views[1:])]
    values = [values_in(*each) for each in zip(views, rows, strict=True)]
    may_be_partial = field.channels > 1 and may_lack_data(field.data, field.nodata)
    # Counting the bands is slower, but a second read is slower still.
    counted = may_be_partial and (field.lazy or not has_data(values[0], field.nodata).all())
    image = known_mean(field) if counted else channel_mean(field)
    if field.channels > 1:  # one band is as quick to read again
        image, *values = (
            keep_all([image, *values]) if is_dask(values[0]) else [keep(image), *values]
        )
    if may_be_partial and not counted and np.count_nonzero(image == image) < count_in(field):
        image = known_mean(field)
    partial = 0
    if image.ndim == 3:
        mean, present = image[0], image[1]
        usable = has_enough(present, field.channels) & np.isfinite(mean)
        image, partial = np.where(usable, mean, np.nan), (usable & (present < field.channels)).sum()
    counts = [np.count_nonzero(image == image), partial, np.count_nonzero(image == 0)]
    sides = [image[0], image[-1], image[:, 0], image[:, -1]]
    scored, partial, zeros, low, high, *rest = computed([*counts, *ends_of(image), *sides, *values])
    sides, values = rest[:4], rest[4:]
    strips = [
        Strips(Field(each, None, field.nodata), lines).within(view.mask)
        for each, lines, view in zip(values, rows, views, strict=True)
    ]
    return Look(
        image, int(scored), int(partial), int(zeros), float(low), float(high), sides, strips
    )


def views_of(field: Field) -> list[Field]:
    """The field, and the field turned, so that its rows are columns. Nothing is read."""
    if not (isinstance(field.data, np.ndarray) or is_dask(field.data)):
        field = replace(field, data=as_dask(field), bands=None)
    mask = None if field.mask is None else field.mask.T
    return [field, replace(field, data=field.data.swapaxes(1, 2), mask=mask)]


def count_in(field: Field) -> int:
    """The pixels in its mask."""
    return field.pixels if field.mask is None else int(*computed([np.count_nonzero(field.mask)]))


def _can_turn(field: Field) -> bool:
    sample = field.channels * field.shape[0] * ROWS
    return field.channels * field.pixels <= _MOST_TURNED and sample <= _MOST_TURNED_SAMPLE
