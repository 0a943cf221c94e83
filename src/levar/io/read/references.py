"""A lab scan as reflectance, by its white and dark references."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import has_data
from levar.io.formats.on_disk import ComputedSource, LazyArray
from levar.io.read.choices import FileContentError
from levar.io.read.registry import Siblings
from levar.labelled.variable import size_text
from levar.scene import Scene

_DEAD = 0.05  # an element that answers to light with less than this share of its band's usual
_LINES = 64  # read at a time
# As Specim (tint), Resonon (shutter), HySpex and Headwall (in a comment) name the integration time.
_EXPOSURE = (
    r"(?im)^[ \t;]*((?:tint\d?|shutter|(?:integration|exposure)(?:[ _]?time)?)(?: *\(\w+\))?)"
    r"\s*=[\s{]*(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
)


def calibrated(scan: Scene, references: dict[str, Path], read: Callable[[Path], Scene]) -> Scene:
    """(scan - dark) / (white - dark), worked out as it is read. Either may be lacking.

    A "whitedark" reference is the dark of the white one, where that had its own exposure. The
    light that the white one gathered is scaled to the scan's integration time.
    """
    levels = {kind: _level(read(path), scan) for kind, path in references.items()}
    used = " and ".join(f"{path.name} ({kind})" for kind, path in references.items())
    notes = [f"Calibrated with {used}. To use the raw values, turn calibrate off."]
    dark = levels.get("dark", np.zeros((1, 1, 1), np.float32))
    span = levels["white"] - levels.get("whitedark", dark) if "white" in levels else dark * 0 + 1
    usual = np.median(np.nan_to_num(span), axis=(1, 2), keepdims=True)
    dead = ~((span > _DEAD * usual) & (usual > 0) & np.isfinite(dark))
    if dead.mean() > 0.5:
        raise FileContentError(
            f"{references.get('white', references.get('dark', Path())).name} is no brighter than "
            "the dark reference. Are the two swapped?"
        )
    gain = _exposure_ratio(scan, references, notes) / np.where(dead, np.float32("nan"), span)
    block = partial(_reflectance, scan.data, scan.nodata, dark, gain)
    good = scan.good_bands
    if dead.any():
        notes.append(f"{dead.sum():,} dead element(s) of the sensor give no data in their band.")
        good = ~dead.all(axis=(1, 2)) & (True if good is None else good)
    data = LazyArray(ComputedSource(scan.path or Path(), scan.data, block, np.float32))
    return scan.replace(
        data=data,
        nodata=None,
        packing=None,
        good_bands=good,
        calibration=tuple(kind for kind in ("white", "dark") if kind in references),
        notes=(*scan.notes, *notes),
    )


def _exposure_ratio(scan: Scene, references: dict[str, Path], notes: list[str]) -> float:
    """The white reference's integration time over the scan's; 1 where that is not known."""
    own = _exposures(scan.path)
    ratios = {
        kind: {time / own[key] for key, time in _exposures(path).items() if key in own}
        for kind, path in references.items()
    }
    if ratios.get("dark", set()) - {1}:
        notes.append("The dark reference has another integration time than the scan.")
    if "white" not in references:
        return 1
    white = references["white"]
    if len(ratios["white"]) > 1:
        raise FileContentError(
            f"The integration times of {white.name} are in no one ratio to those of the scan."
        )
    if not ratios["white"] and (own or _exposures(white)):
        notes.append(f"The scan and {white.name} are taken to have one integration time.")
    ratio = next(iter(ratios["white"]), 1)
    if ratio != 1:
        notes.append(f"{white.name} has {ratio:g} times the scan's integration time; allowed for.")
    return ratio


def _exposures(path: Path | None) -> dict[str, float]:
    """The integration times in an ENVI header, by the maker's name for them."""
    stated = re.findall(_EXPOSURE, _header_text(path))
    times = {key.lower(): float(number.replace(",", ".")) for key, number in stated}
    return {key: time for key, time in times.items() if time > 0}


def _header_text(path: Path | None) -> str:
    from levar.io.formats.envi import text_of

    header = path and Siblings.of(path).header_of(path)
    return text_of(header) if header else ""


def _reflectance(
    raw: Array, nodata: float | None, dark: np.ndarray, gain: np.ndarray, key: Any
) -> np.ndarray:
    stored = np.asarray(raw[key])
    values = stored.astype(np.float32)
    values -= _part(dark, key)
    values *= _part(gain, key)
    if nodata is not None:
        values[~has_data(stored, nodata)] = np.nan
    return values


def _part(level: np.ndarray, key: Any) -> np.ndarray:
    """What goes with this part of the scan. An axis of length one goes with all of it."""
    level = level if len(key) > 2 else level[0]
    pairs = zip(key[-3:], level.shape, strict=True)
    return level[tuple(part if side > 1 else slice(None) for part, side in pairs)]


def _level(reference: Scene, scan: Scene) -> np.ndarray:
    """(band, 1, col), the mean of a reference's lines; or all of one that is a whole frame."""
    name = reference.path.name if reference.path else reference.name
    own = reference.wavelengths
    wanted = scan.wavelengths
    if reference.band_count != scan.band_count or reference.stacked:
        raise FileContentError(
            f"{name} has {reference.band_count} bands, but the scan has {scan.band_count}."
        )
    if own is not None and wanted is not None and not np.allclose(own, wanted, rtol=0.002):
        raise FileContentError(f"{name} has other wavelengths than the scan.")
    lines, width = reference.shape
    columns = scan.shape[1]
    start = 0 if width == columns else _first_column(scan, np.nan) - _first_column(reference, 0)
    if not 0 <= start <= width - columns:
        raise FileContentError(
            f"{name} is {size_text(reference.shape)} pixels and the scan {size_text(scan.shape)}, "
            "and nothing says which of their columns belong together."
        )
    frame = reference.shape == scan.shape
    total, count = np.zeros((2, scan.band_count, lines if frame else 1, columns))
    for top in range(0, lines, _LINES):
        rows = slice(top, top + _LINES)
        block = np.asarray(reference.data[..., rows, int(start) : int(start) + columns])
        block = block.reshape(scan.band_count, -1, columns)
        known = has_data(block, reference.nodata)
        if frame:
            total[:, rows] = np.where(known, block, 0)
            count[:, rows] = known
        else:
            total += block.sum(axis=1, keepdims=True, dtype=float, where=known)
            count += known.sum(axis=1, keepdims=True)
    return (total / np.where(count, count, np.nan)).astype(np.float32)


def _first_column(scene: Scene, unstated: float) -> float:
    """Where a crop starts on the sensor, by a grid in pixels or ENVI's `x start`."""
    place = scene.georeference
    if place and place.transform and not place.crs and place.transform[:2] == (1, 0):
        return round(place.transform[2])
    start = re.search(r"(?im)^\s*x start\s*=\s*(\d+)", _header_text(scene.path))
    return int(start[1]) - 1 if start else unstated
