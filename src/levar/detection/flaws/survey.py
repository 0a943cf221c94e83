"""One look at a scene finds its flaws. What comes back is the scene without them, and notes."""

from dataclasses import dataclass, replace

import numpy as np

from levar.base.arrays import Array, both
from levar.base.limits import MAX_COLUMNS
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.blocks.threads import run_all
from levar.coverage import may_lack_data, well_covered
from levar.detection.detectors.strips import Sampled, Strips, read_strips, rows_to_sample, strips_of
from levar.detection.flaws import elements
from levar.detection.flaws.fill import blended_rim, find_fill, has_dropouts, markers_in
from levar.detection.flaws.look import Look, count_in, look_at, views_of
from levar.detection.flaws.outline import ends_of, loaded
from levar.detection.flaws.repair import Correction, Repair, values_of, working_type
from levar.engine.channels import channel_mean

_AXES = "columns", "rows"
_MOST_FLAGS = 2**28  # pixels: past this, no map of them is held only to look for a rim
_OTHER_UNITS = 1.5  # powers of ten
_STRIPE_VALUES, _STRIPE_PAIRS = 2**23, 64


@dataclass(frozen=True, eq=False)
class Survey:
    """`field` is mended, and its mask leaves out fill. `ground` is the value of a flat ground."""

    field: Field
    notes: tuple[str, ...] = ()
    ground: float | None = None
    known_mean: Array | None = None

    def averaged(self, balanced: bool) -> "Survey":
        """With the mean of the mended bands as its field. If `balanced`, none may take it over."""
        field, mean, notes = self.field, self.known_mean, self.notes
        weights = _weights(strips_of(field).field) if balanced else np.ones(field.channels)
        if count := np.count_nonzero(weights == 0):
            notes += (f"{count:,} band(s) of loud noise were left out of the average.",)
        if count := np.count_nonzero(weights % 1):
            notes += (f"{count:,} band(s) in other units were scaled down for the average.",)
        if (weights < 1).any():
            shares = weights / np.count_nonzero(weights)
            groups = [shares == share for share in np.unique(shares[shares > 0])]
            mean = keep(sum(channel_mean(_with_bands(field, g)) * shares[g].sum() for g in groups))
        elif mean is None:
            mean = keep(channel_mean(field))
        return Survey(Field.of(mean, field.mask), notes, self.ground)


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
    can_fit = field.channels <= MAX_COLUMNS  # past that, only the mean of the bands is scored
    sensor &= can_fit
    look = look_at(field, sensor)
    notes: tuple[str, ...] = ()
    if fill_guard and (marker := _marker_in_some_bands(look.strips[0].field)) is not None:
        covered = well_covered(field := replace(field, nodata=marker))
        field = _with_bands(field, covered)
        look = look_at(field, sensor)
        empty = f", which left {(~covered).sum():,} band(s) too empty to use" * (not covered.all())
        notes += (f"The value {marker:g} was taken for no-data{empty}.",)
    why = "they have no data" + " in half or more of the bands" * (field.channels > 1)
    notes += unscored_note(count_in(field) - look.scored, field.pixels, why + ".")
    ground = None
    if fill_guard and look.scored:
        field, ground, said = _without_fill(field, look)
        notes += said
    strips = look.strips_within(field)

    repair, lost, said = _corrections(field, strips) if sensor else (Repair(), None, ())
    notes += said
    if lost is not None and fill_guard:
        count = int(loaded(both(field.mask, lost) & (look.image == look.image)).sum())
        notes += unscored_note(count, field.pixels, "they lie in dropped or dead lines.")
        field = field.within(~lost)
    sample = strips[0].within(field.mask)
    if look.partial:
        notes += (f"{look.partial:,} pixel(s) lack some bands, which were estimated.",)
    if not (look.partial and can_fit) and repair.columns is None and repair.rows is None:
        return Survey(Sampled(**vars(field), strips=sample), notes, ground, look.image)

    lines = sample.rows, np.arange(field.shape[1])
    values = repair.corrected(values_of(sample.field), *lines)
    if look.partial or np.isnan(values).any():
        repair = repair.fitted(_thinned(values, sample))
    mended = replace(sample, field=Field(repair.mended(sample.field, *lines), sample.field.mask))
    return Survey(Sampled(**vars(repair.of(field)), strips=mended), notes, ground)


def _with_bands(field: Field, kept: np.ndarray) -> Field:
    bands = np.arange(field.channels) if field.bands is None else field.bands
    known = None if field.wavelengths is None else field.wavelengths[kept]
    return Field(field.data, field.mask, field.nodata, bands[kept], known)


def _marker_in_some_bands(sample: Field) -> float | None:
    if sample.channels == 1 or not np.isnan(sample.marker):
        return None
    stored = np.ma.getdata(sample.data)
    low, high = map(float, ends_of(stored))
    if np.isinf([low, high]).any():
        low, high = map(float, ends_of(stored := values_of(sample)))
    for marker in markers_in(stored, low, high):
        values = values_of(sample)
        if ((values == marker).any(axis=0) & (abs(values - marker) > 0).any(axis=0)).any():
            return marker
    return 0.0 if low == 0 and has_dropouts(stored) else None


def _without_fill(field: Field, look: Look) -> tuple[Field, float | None, tuple[str, ...]]:
    """The field less its fill and any blended rim; the ground's value, if it has one; notes."""
    fill = find_fill(look)
    if fill is not None and fill.is_ground:
        return field, fill.value, ()
    if fill is None and (look.scored == count_in(field) or field.pixels > _MOST_FLAGS):
        return field, None, ()
    gone, value = loaded(both(field.mask, look.image != look.image)), field.nodata
    notes: tuple[str, ...] = ()
    if fill is not None:
        field, gone, value = field.within(~fill.area), gone | fill.area, fill.value
        why = f"a constant {value:g} was taken for no-data. Turn off the fill guard to score it."
        notes += unscored_note(int(fill.area.sum()), field.pixels, why)
    if (rim := blended_rim(look.image, gone, value)) is not None:
        field = field.within(~rim)
        why = "they are a rim in which no-data was blended with the scene."
        notes += unscored_note(int(rim.sum()), field.pixels, why)
    return field, None, notes


def _thinned(values: np.ndarray, like: Strips) -> np.ndarray:
    return np.array(replace(like, field=Field(values, like.field.mask)).thinned().data)


def _corrections(
    field: Field, strips: list[Strips]
) -> tuple[Repair, np.ndarray | None, tuple[str, ...]]:
    """What mends the elements of the columns and the rows, the lines that are lost, and notes."""
    corrections: dict[str, Correction] = {}
    lost, notes = None, []
    inspected = run_all(_inspect, strips)
    for axis, view, sample, found in zip(_AXES, views_of(field), strips, inspected, strict=False):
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
                f"of the {axis}, were estimated from the other bands."
            )
        corrections[axis] = np.where(dead, np.nan, gain), offset
    return Repair(corrections.get("columns"), corrections.get("rows")), lost, tuple(notes)


def _inspect(sample: Strips) -> elements.Elements:
    field, count = sample.field, len(sample.rows)
    if count > elements.ROWS:
        field = read_strips(field, np.arange(elements.ROWS) * count // elements.ROWS).field
    return elements.inspect(values_of(field, working_type(field)))


def _evened(view: Field, sample: Strips, found: elements.Elements) -> Correction:
    dead = found.dead | found.lost
    pairs = min(_STRIPE_VALUES // (2 * dead.size), _STRIPE_PAIRS)
    if 2 * pairs > len(sample.rows) < view.shape[0]:
        sample = read_strips(view, rows_to_sample(view, pairs))
    values = values_of(sample.field)
    spectra = Repair().fitted(_thinned(np.where(dead[:, None], np.nan, values), sample)).spectra
    assert spectra is not None
    return elements.even_out(values, found, spectra)


def _weights(sample: Field) -> np.ndarray:
    """For the band average: 0 for loud noise, a power of ten for bands in other units, else 1.

    Noise, unlike most bands, has no pattern in space, and changes far more than most.
    """
    rows = np.unique(np.linspace(0, sample.shape[0] - 1, 6).astype(int)[1:-1])
    values = read_strips(sample, rows).field.floats().reshape(sample.channels, -1)
    values = values.compress(~np.isnan(values[0]), axis=1)[:, :2048]
    weights = np.ones(sample.channels)
    if (half := values.shape[1] // 2) < 32:
        return weights
    near, far = (np.median(abs(values[:, k : k + half] - values[:, :half]), 1) for k in (1, half))
    random = near > 0.6 * far
    if (patterned := ~random & (far > 0)).any():
        powers = _powers_of_ten(np.log10(far[patterned]))
        weights = 10 ** -powers[(np.cumsum(patterned) - 1).clip(0)]
    near = near * weights
    weights[random & (near > 3 * np.median(near)) & (2 * random.sum() < len(random))] = 0
    return weights


def _powers_of_ten(contrasts: np.ndarray) -> np.ndarray:
    """How far each band's unit is off, by where the log `contrasts` leap and then stay high."""
    steps = np.diff(contrasts, prepend=contrasts[0])
    powers = np.cumsum(np.where(abs(steps) > _OTHER_UNITS, steps.round(), 0))
    levels = {power: np.median(contrasts[powers == power]) for power in np.unique(powers)}
    # Bands that water absorbs are faint too, but they are few.
    long = [power for power in levels if 5 * (powers == power).sum() >= len(powers)]
    base = min(long or levels, key=levels.__getitem__)
    louder = [power for power in levels if levels[power] - levels[base] > _OTHER_UNITS]
    return np.where(np.isin(powers, louder), powers - base, 0).clip(0)
