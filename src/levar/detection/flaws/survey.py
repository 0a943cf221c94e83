"""One look at a scene finds its flaws. What comes back is the scene without them, and notes."""

from dataclasses import dataclass, replace

import numpy as np

from levar.base.arrays import Array, both, is_dask
from levar.blocks.chunks import as_dask, compute, keep, keep_all
from levar.blocks.field import Field
from levar.coverage import has_enough, known_mean, may_lack_data, well_covered
from levar.detection.detectors.strips import (
    Sampled,
    Strips,
    read_strips,
    rows_to_sample,
    strips_of,
    values_in,
)
from levar.detection.flaws import elements
from levar.detection.flaws.fill import blended_rim, find_fill, markers_in
from levar.detection.flaws.outline import loaded
from levar.detection.flaws.repair import Correction, Repair, values_of
from levar.engine.channels import channel_mean

_AXES = "columns", "rows"
_MOST_FLAGS = 2**28  # pixels: past this, no map of them is held only to look for a rim
# A sample of columns touches the whole of a file, and is as long as the scene.
_MOST_TURNED, _MOST_TURNED_SAMPLE = 2**30, 2**25
_STRIPE_VALUES, _STRIPE_PAIRS = 2**23, 64


@dataclass(frozen=True, eq=False)
class Survey:
    """`field` is mended, and its mask leaves out the fill. `ground` is as in `Fill`."""

    field: Field
    notes: tuple[str, ...] = ()
    ground: float | None = None
    known_mean: Array | None = None

    def averaged(self, without_noise: bool) -> "Survey":
        """With the mean of the mended bands as its field."""
        field, mean, notes = self.field, self.known_mean, self.notes
        if without_noise and (noise := _loud_noise(strips_of(field).field)).any():
            field, mean = _with_bands(field, ~noise), None
            notes += (f"{noise.sum():,} band(s) of loud noise were left out of the average.",)
        mean = keep(channel_mean(field)) if mean is None else mean
        return Survey(Field.of(mean, field.mask), notes, self.ground)


@dataclass(frozen=True, eq=False)
class _Look:
    """`image` is the mean of the bands that each pixel has, and NaN where those are too few.

    `lacking` counts such pixels in the field's mask, and `partial` the others that lack a band.
    `strips` are of the field and, if they were asked for, of the field turned.
    """

    image: Array
    lacking: int
    partial: int
    strips: list[Strips]


def unscored_note(count: int, pixels: int, why: str) -> tuple[str, ...]:
    if not count:
        return ()
    share = f"{count / pixels:.1%}" if count >= pixels / 1000 else "Under 0.1%"
    return (f"{share} of the pixels ({count:,}) were not scored: {why}",)


def survey(field: Field, fill_guard: bool = False, sensor: bool = False) -> Survey:
    """Mend missing values; and look for fill, and for the `sensor`'s flaws, if asked to.

    It reads the field once, and a few more of its rows if it is striped or mostly empty.
    """
    if not (fill_guard or sensor or may_lack_data(field.data, field.nodata)):
        return Survey(field)
    look = _look_at(field, sensor)
    notes: tuple[str, ...] = ()
    if fill_guard and (marker := _marker_in_some_bands(look.strips[0].field)) is not None:
        covered = well_covered(field := replace(field, nodata=marker))
        field = _with_bands(field, covered)
        look = _look_at(field, sensor)
        empty = f", which left {(~covered).sum():,} band(s) too empty to use" * (not covered.all())
        notes += (f"The value {marker:g} was taken for no-data{empty}.",)
    why = "they have no data" + " in half or more of the bands" * (field.channels > 1)
    notes += unscored_note(look.lacking, field.pixels, why + ".")
    ground = None
    if fill_guard and look.lacking < count_in(field):
        field, ground, said = _without_fill(field, look)
        notes += said
    images = look.image, look.image.T
    strips = [_usable(*each) for each in zip(_views(field), images, look.strips, strict=False)]

    repair, lost, said = _corrections(field, strips) if sensor else (Repair(), None, ())
    notes += said
    if lost is not None and fill_guard:
        count = int(loaded(both(field.mask, lost) & (look.image == look.image)).sum())
        notes += unscored_note(count, field.pixels, "they lie in dropped or dead lines.")
        field = field.within(~lost)
    sample = strips[0].within(field.mask)
    if look.partial:
        notes += (f"{look.partial:,} pixel(s) lack some bands, which were told from the others.",)
    if not look.partial and repair.columns is None and repair.rows is None:
        return Survey(Sampled(**vars(field), strips=sample), notes, ground, look.image)

    lines = sample.rows, np.arange(field.shape[1])
    values = repair.corrected(values_of(sample.field), *lines)
    if look.partial or np.isnan(values).any():
        repair = repair.fitted(_thinned(values, sample))
    mended = replace(sample, field=Field(repair.mended(sample.field, *lines), sample.field.mask))
    return Survey(Sampled(**vars(repair.of(field)), strips=mended), notes, ground)


def _look_at(field: Field, turned_too: bool) -> _Look:
    """For a lazy field, all of it comes from one read."""
    if not isinstance(field.data, np.ndarray):
        # If the samples hung on other chunks than the mean, Dask would hold many while it waits.
        field = replace(field, data=as_dask(field), bands=None)
        grid = channel_mean(field).chunks
        field = replace(field, data=field.data.rechunk({1: grid[0], 2: grid[1]}, method="tasks"))
    views = _views(field)[: 1 + (turned_too and _can_turn(field))]
    rows = [rows_to_sample(field), *(rows_to_sample(v, elements.ROWS // 2) for v in views[1:])]
    values = [values_in(*each) for each in zip(views, rows, strict=True)]
    may_be_partial = field.channels > 1 and may_lack_data(field.data, field.nodata)
    counted = may_be_partial and field.lazy
    planes = known_mean(field) if counted else channel_mean(field)
    if is_dask(values[0]) and field.channels > 1:
        planes, *values = keep_all([planes, *values])
    elif field.channels > 1:
        planes = keep(planes)
    values = compute(values) if is_dask(values[0]) else values
    strips = [
        Strips(Field(each, None, field.nodata), lines).within(view.mask)
        for each, lines, view in zip(values, rows, views, strict=True)
    ]
    if not counted:
        lacking = count_in(field) - count_in(Field.of(planes, planes == planes))
        if not (lacking and may_be_partial):
            return _Look(planes, lacking, 0, strips)
        planes = known_mean(field)
    mean, present = planes[0], planes[1]
    usable = has_enough(present, field.channels) & np.isfinite(mean)
    totals = [usable.sum(), (usable & (present < field.channels)).sum()]
    scored, partial = map(int, compute(totals) if is_dask(usable) else totals)
    return _Look(np.where(usable, mean, np.nan), count_in(field) - scored, partial, strips)


def count_in(field: Field) -> int:
    """The pixels in its mask."""
    if field.mask is None:
        return field.pixels
    return int(
        compute([field.mask.sum()])[0] if is_dask(field.mask) else np.count_nonzero(field.mask)
    )


def _with_bands(field: Field, kept: np.ndarray) -> Field:
    bands = np.arange(field.channels) if field.bands is None else field.bands
    known = None if field.wavelengths is None else field.wavelengths[kept]
    return Field(field.data, field.mask, field.nodata, bands[kept], known)


def _can_turn(field: Field) -> bool:
    sample = field.channels * field.shape[0] * elements.ROWS
    return field.channels * field.pixels <= _MOST_TURNED and sample <= _MOST_TURNED_SAMPLE


def _views(field: Field) -> list[Field]:
    """The field, and the field with its rows as columns, if that needs no reading."""
    if not (isinstance(field.data, np.ndarray) or is_dask(field.data)):
        field = replace(field, data=as_dask(field), bands=None)
    mask = None if field.mask is None else field.mask.T
    return [field, replace(field, data=field.data.swapaxes(1, 2), mask=mask)]


def _marker_in_some_bands(sample: Field) -> float | None:
    if sample.nodata is not None or sample.channels == 1 or sample.data.dtype.kind in "ub":
        return None
    values = values_of(sample)
    for marker in markers_in(values) if np.isfinite(values).any() else ():
        marked = values == marker
        if (marked.any(axis=0) & (~marked & ~np.isnan(values)).any(axis=0)).any():
            return marker
    return None


def _without_fill(field: Field, look: _Look) -> tuple[Field, float | None, tuple[str, ...]]:
    """The field less its fill and any blended rim; the ground's value, if it has one; notes."""
    fill = find_fill(look.image, values_of(look.strips[0].field))
    if fill is not None and fill.is_ground:
        return field, fill.value, ()
    if fill is None and not (look.lacking and field.pixels <= _MOST_FLAGS):
        return field, None, ()
    gone, value = loaded(both(field.mask, look.image != look.image)), field.nodata
    notes: tuple[str, ...] = ()
    if fill is not None:
        field, gone, value = field.within(~fill.area), gone | fill.area, fill.value
        why = f"a constant {value:g} was taken for no-data. Turn off the fill guard to score it."
        notes += unscored_note(np.count_nonzero(fill.area), field.pixels, why)
    if (rim := blended_rim(look.image, gone, value)) is not None:
        field = field.within(~rim)
        why = "they are a rim in which no-data was blended with the scene."
        notes += unscored_note(np.count_nonzero(rim), field.pixels, why)
    return field, None, notes


def _usable(view: Field, image: Array, strips: Strips) -> Strips:
    """The strips less the fill; or new ones, if most of these turned out to hold nothing."""
    masked = strips.within(view.mask)
    if len(strips.rows) == view.shape[0]:
        return masked
    usable = both(masked.field.mask, loaded(np.isfinite(image[strips.rows])))
    if 4 * np.count_nonzero(usable) >= count_in(strips.field):
        return masked
    return read_strips(view, rows_to_sample(view.within(image == image)))


def _thinned(values: np.ndarray, like: Strips) -> np.ndarray:
    return np.array(replace(like, field=Field(values, like.field.mask)).thinned().data)


def _corrections(
    field: Field, strips: list[Strips]
) -> tuple[Repair, np.ndarray | None, tuple[str, ...]]:
    """What mends the elements of the columns and the rows, the lines that are lost, and notes."""
    corrections: dict[str, Correction] = {}
    lost, notes = None, []
    for axis, view, sample in zip(_AXES, _views(field), strips, strict=False):
        chosen = np.unique(np.linspace(0, len(sample.rows) - 1, elements.ROWS).round().astype(int))
        found = elements.inspect(values_of(read_strips(sample.field, chosen).field))
        dead = found.dead & ~found.lost
        if found.lost.any():
            lines = found.lost if axis == "columns" else found.lost[:, None]
            lost = np.broadcast_to(lines, field.shape) | (False if lost is None else lost)
        if not (found.striped.any() or dead.any()):
            continue
        gain, offset = np.ones(dead.shape), np.zeros(dead.shape)
        if found.striped.any():
            gain, offset = _evened(view, sample, found)
            some = "" if found.striped.all() else f"{found.striped.sum():,} of "
            notes.append(f"Stripes in {some}the {axis} were evened out.")
        if dead.any():
            notes.append(
                f"{dead.sum():,} dead or hot detector element(s), in {dead.any(axis=0).sum():,} "
                f"of the {axis}, were told from the other bands."
            )
        corrections[axis] = np.where(dead, np.nan, gain), offset
    return Repair(corrections.get("columns"), corrections.get("rows")), lost, tuple(notes)


def _evened(view: Field, sample: Strips, found: elements.Elements) -> Correction:
    dead = found.dead | found.lost
    pairs = min(_STRIPE_VALUES // (2 * dead.size), _STRIPE_PAIRS)
    if 2 * pairs > len(sample.rows) < view.shape[0]:
        sample = read_strips(view, rows_to_sample(view, pairs))
    values = values_of(sample.field)
    spectra = Repair().fitted(_thinned(np.where(dead[:, None], np.nan, values), sample)).spectra
    assert spectra is not None
    return elements.even_out(values, found, spectra)


def _loud_noise(sample: Field) -> np.ndarray:
    """The bands that, unlike most, have no pattern in space, and that change far more than most."""
    rows = np.unique(np.linspace(0, sample.shape[0] - 1, 6).astype(int)[1:-1])
    values = read_strips(sample, rows).field.floats().reshape(sample.channels, -1)
    values = values.compress(~np.isnan(values[0]), axis=1)[:, :2048]
    if (half := values.shape[1] // 2) < 32:
        return np.zeros(sample.channels, bool)
    near, far = (np.median(abs(values[:, k : k + half] - values[:, :half]), 1) for k in (1, half))
    random = near > 0.6 * far
    return random & (near > 3 * np.median(near)) & (2 * random.sum() < len(random))
