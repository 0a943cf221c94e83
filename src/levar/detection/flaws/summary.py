"""All that the survey needs of a scene, from one read: its band mean, and samples of its lines."""

from dataclasses import dataclass, replace

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import as_dask, keep, keep_all
from levar.blocks.field import Field, has_data
from levar.blocks.lazy import computed, count_in, extremes_of
from levar.coverage import has_enough, known_mean, may_lack_data
from levar.detection.background.strips import Strips, read_strips, rows_to_sample, values_in
from levar.detection.flaws.elements import INSPECTED_ROWS
from levar.engine.channels import channel_mean

# A sample of columns touches the whole of a file, and is as long as the scene.
_MOST_VALUES_TO_TURN = 2**30
_MOST_VALUES_IN_COLUMNS = 2**25
_LEAST_USABLE = 0.25  # of a sample's pixels; with fewer, other lines are read


@dataclass(frozen=True, eq=False)
class Summary:
    """One read of a field.

    Attributes
    ----------
    mean
        (row, col): the mean of the bands that each pixel has; NaN where those are too few.
    scored, partial, zeros
        How many pixels of that are not NaN; how many of those lack a band; and how many are 0.
    low, high, sides
        The extremes of the mean, and its values along the four sides.
    strips
        Those of the field and, if they were asked for, of the field turned.
    """

    mean: Array
    scored: int
    partial: int
    zeros: int
    low: float
    high: float
    sides: list[np.ndarray]
    strips: list[Strips]

    @property
    def has_data(self) -> Array:
        return ~np.isnan(self.mean)

    def strips_within(self, field: Field) -> list[Strips]:
        """The strips in `field`'s mask; or new ones, where most turned out to hold nothing."""
        found = []
        means = [self.mean, self.mean.T]
        for view, mean, first in zip(views_of(field), means, self.strips, strict=False):
            strips = first.within(view.mask)
            usable = strips.field
            if self.scored < field.pixels:
                _, present = known_mean(usable)
                usable = usable.within(has_enough(present, field.channels))
            is_sample = len(strips.rows) < view.shape[0]
            if is_sample and count_in(usable) < _LEAST_USABLE * count_in(first.field):
                strips = read_strips(view, rows_to_sample(view.within(~np.isnan(mean))))
            found.append(strips)
        return found


def summarise(field: Field, columns_too: bool) -> Summary:
    """Read the field once. Rows are always sampled, and columns if asked for and affordable."""
    if not isinstance(field.data, np.ndarray):
        # If the samples hung on other chunks than the mean, Dask would hold many while it waits.
        field = replace(field, data=as_dask(field), bands=None)
        grid = channel_mean(field).chunks
        field = replace(field, data=field.data.rechunk({1: grid[0], 2: grid[1]}, method="tasks"))
    upright, turned = views_of(field)
    lines = [(upright, rows_to_sample(upright))]
    if columns_too and _can_turn(field):
        lines.append((turned, rows_to_sample(turned, pairs=INSPECTED_ROWS // 2)))
    mean, partial, samples = _read(field, [values_in(view, rows) for view, rows in lines])
    sides = [mean[0], mean[-1], mean[:, 0], mean[:, -1]]
    counts = [np.count_nonzero(~np.isnan(mean)), partial, np.count_nonzero(mean == 0)]
    counts, (low, high), sides, samples = _computed_together(
        counts, extremes_of(mean), sides, samples
    )
    strips = [
        Strips(Field(values, None, field.nodata), rows).within(view.mask)
        for values, (view, rows) in zip(samples, lines, strict=True)
    ]
    scored, partial, zeros = map(int, counts)
    return Summary(mean, scored, partial, zeros, float(low), float(high), sides, strips)


def views_of(field: Field) -> list[Field]:
    """The field, and the field turned, so that its rows are columns. Nothing is read."""
    if not (isinstance(field.data, np.ndarray) or is_dask(field.data)):
        field = replace(field, data=as_dask(field), bands=None)
    mask = None if field.mask is None else field.mask.T
    return [field, replace(field, data=field.data.swapaxes(1, 2), mask=mask)]


def _read(field: Field, samples: list[Array]) -> tuple[Array, Array, list[Array]]:
    """The band mean, the count of the pixels that lack some bands, and the `samples`, all kept."""
    may_be_partial = field.channels > 1 and may_lack_data(field.data, field.nodata)
    # Counting the bands is slower, but a second read is slower still.
    counting = may_be_partial and (field.lazy or not has_data(samples[0], field.nodata).all())
    read = known_mean(field) if counting else channel_mean(field)
    if field.channels > 1 and is_dask(samples[0]):  # one band is as quick to read again
        read, *samples = keep_all([read, *samples])
    elif field.channels > 1:
        read = keep(read)
    if not counting:
        if not may_be_partial or np.count_nonzero(~np.isnan(read)) == count_in(field):
            return read, 0, samples
        read = known_mean(field)
    mean, present = read
    usable = has_enough(present, field.channels) & np.isfinite(mean)
    return np.where(usable, mean, np.nan), (usable & (present < field.channels)).sum(), samples


def _computed_together(*groups: list[Array]) -> list[list[Array]]:
    results = iter(computed([thing for group in groups for thing in group]))
    return [[next(results) for _ in group] for group in groups]


def _can_turn(field: Field) -> bool:
    in_columns = field.channels * field.shape[0] * INSPECTED_ROWS
    in_all = field.channels * field.pixels
    return in_all <= _MOST_VALUES_TO_TURN and in_columns <= _MOST_VALUES_IN_COLUMNS
