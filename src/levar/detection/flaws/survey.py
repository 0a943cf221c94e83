"""One read of a scene finds its flaws. What comes back is the scene without them."""

from dataclasses import dataclass, replace

import numpy as np

from levar.base.arrays import Array, both
from levar.base.limits import MAX_COLUMNS
from levar.blocks.field import Field
from levar.blocks.lazy import count_in, extremes_of, loaded
from levar.blocks.threads import run_all
from levar.coverage import may_lack_data, well_covered
from levar.detection.background.strips import Sampled, Strips, read_strips, rows_to_sample
from levar.detection.flaws.elements import INSPECTED_ROWS, Elements, inspect
from levar.detection.flaws.fill import blended_rim, dropped_runs, find_fill, markers_in
from levar.detection.flaws.findings import Flaws
from levar.detection.flaws.repair import Correction, Repair, values_of, working_type
from levar.detection.flaws.stripes import even_out
from levar.detection.flaws.summary import Summary, summarise, views_of

_MOST_PIXELS_FOR_RIM = 2**28  # past this, no map of them is held only to look for a rim
# Stripes are measured on at most so many values, and pairs of rows.
_STRIPE_VALUES = 2**23
_STRIPE_PAIRS = 64


@dataclass(frozen=True, eq=False)
class Survey:
    """`field` is mended, and holds the scene's `bands`. `mean` is theirs, if it is at hand."""

    field: Field
    bands: np.ndarray
    mean: Array | None = None


def survey(
    field: Field, bands: np.ndarray, flaws: Flaws, *, fill_guard: bool, repair: bool
) -> Survey:
    """Estimate missing values and, as asked, leave out fill and mend the sensor's flaws.

    `field` holds the scene's `bands`. What is found is entered in `flaws`. The field is read
    once, and a few more of its rows if it is striped or mostly empty.
    """
    if not (fill_guard or repair or may_lack_data(field.data, field.nodata)):
        return Survey(field, bands)
    can_fit = field.channels <= MAX_COLUMNS  # past that, only the mean of the bands is scored
    repair = repair and can_fit
    summary = summarise(field, columns_too=repair)
    if fill_guard and (marker := _marker_in_some_bands(summary.strips[0].field)) is not None:
        flaws.marker = marker
        field = replace(field, nodata=marker)
        covered = well_covered(field)
        field = field.with_bands(covered)
        bands = bands[covered]
        summary = summarise(field, columns_too=repair)
    flaws.leave_out("no data", count_in(field) - summary.scored)
    flaws.estimated_pixels = summary.partial
    if fill_guard and summary.scored:
        field = _without_fill(field, summary, flaws)
        field = _without_lines(field, dropped_runs(summary), summary, flaws)
    samples = summary.strips_within(field)

    mending = Repair()
    if repair:
        mending, lost = _inspected(field, samples, bands, flaws)
        if fill_guard:
            field = _without_lines(field, lost, summary, flaws)
    sample = samples[0].within(field.mask)
    if not (mending.corrections or (summary.partial and can_fit)):
        return Survey(Sampled(**vars(field), strips=sample), bands, summary.mean)
    return Survey(_mended(field, sample, mending, bool(summary.partial)), bands)


def _marker_in_some_bands(sample: Field) -> float | None:
    """A standard marker that shares a pixel with measured values."""
    if sample.channels == 1 or not np.isnan(sample.marker):
        return None
    stored = np.ma.getdata(sample.data)
    if np.isinf(extremes := extremes_of(stored)).any():
        stored = values_of(sample)
        extremes = extremes_of(stored)
    for marker in markers_in(stored, *map(float, extremes)):
        values = values_of(sample)
        if ((values == marker).any(axis=0) & (abs(values - marker) > 0).any(axis=0)).any():
            return marker
    return None


def _without_fill(field: Field, summary: Summary, flaws: Flaws) -> Field:
    """The field less its fill, and less any rim in which that or no-data was blended."""
    fill = find_fill(summary)
    flaws.fill = fill.value
    flaws.possible_fill = fill.doubtful
    is_complete = summary.scored == count_in(field)
    if fill.area is None and (is_complete or field.pixels > _MOST_PIXELS_FOR_RIM):
        return field
    gone = loaded(both(field.mask, ~summary.has_data))
    if fill.area is not None:
        field = field.within(~fill.area)
        gone = gone | fill.area
        flaws.leave_out("fill", fill.area.sum())
    rim = blended_rim(summary.mean, gone, field.nodata if fill.value is None else fill.value)
    if rim is not None:
        field = field.within(~rim)
        flaws.leave_out("rim", rim.sum())
    return field


def _without_lines(field: Field, lost: np.ndarray | None, summary: Summary, flaws: Flaws) -> Field:
    if lost is None:
        return field
    flaws.leave_out("lost lines", loaded(both(field.mask, lost) & summary.has_data).sum())
    return field.within(~lost)


def _inspected(
    field: Field, samples: list[Strips], bands: np.ndarray, flaws: Flaws
) -> tuple[Repair, np.ndarray | None]:
    """What corrects the elements of the columns and the rows, and a map of any lost lines."""
    corrections: dict[str, Correction] = {}
    lost = None
    inspected = run_all(_inspect, samples)
    axes = zip(("columns", "rows"), views_of(field), samples, inspected, strict=False)
    for axis, view, sample, found in axes:
        if found.lost.any():
            lines = np.broadcast_to(found.lost, view.shape)
            lines = lines if axis == "columns" else lines.T
            lost = lines if lost is None else lost | lines
        dead = found.dead & ~found.lost
        correction = Correction(np.ones(dead.shape), np.zeros(dead.shape))
        if found.striped.any():
            correction = _evened(view, sample, found)
            flaws.stripes[axis] = tuple(np.flatnonzero(found.striped).tolist())
        if dead.any():
            correction.gain[dead] = np.nan
            places = np.argwhere(dead).tolist()
            flaws.dead_elements[axis] = tuple((int(bands[band]), line) for band, line in places)
        if found.striped.any() or dead.any():
            corrections[axis] = correction
    return Repair(corrections), lost


def _inspect(sample: Strips) -> Elements:
    field = sample.field
    if (count := len(sample.rows)) > INSPECTED_ROWS:
        field = read_strips(field, np.arange(INSPECTED_ROWS) * count // INSPECTED_ROWS).field
    return inspect(values_of(field, working_type(field)))


def _evened(view: Field, sample: Strips, found: Elements) -> Correction:
    dead = found.dead | found.lost
    pairs = min(_STRIPE_VALUES // (2 * dead.size), _STRIPE_PAIRS)
    if len(sample.rows) < min(2 * pairs, view.shape[0]):
        sample = read_strips(view, rows_to_sample(view, pairs))
    values = values_of(sample.field)
    spectra = Repair().fitted(_thinned(np.where(dead[:, None], np.nan, values), sample)).spectra
    assert spectra is not None
    return even_out(values, found, spectra)


def _mended(field: Field, sample: Strips, mending: Repair, has_gaps: bool) -> Field:
    """The field with its corrections made and its gaps estimated, and the sample likewise."""
    columns = np.arange(field.shape[1])
    values = mending.corrected(values_of(sample.field), sample.rows, columns)
    if has_gaps or np.isnan(values).any():
        mending = mending.fitted(_thinned(values, sample))
    strips = Field(mending.mended(sample.field, sample.rows, columns), sample.field.mask)
    return Sampled(**vars(mending.of(field)), strips=replace(sample, field=strips))


def _thinned(values: np.ndarray, like: Strips) -> np.ndarray:
    return np.array(replace(like, field=Field(values, like.field.mask)).thinned().data)
