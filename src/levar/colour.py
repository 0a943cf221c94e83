"""A scene as a colour picture: which bands to show, and with what contrast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import has_data
from levar.photograph import is_photograph
from levar.scene import Scene

# In nm, shown as red, green and blue
TRUE_COLOUR = (640, 550, 460)
FALSE_COLOUR = (850, 650, 550)
NEAR_NM = 60  # a band further away than this does not stand for a colour
TRIED = 4  # bands that are looked at for each colour
ALIKE = 0.35  # true colours whose ranges overlap by this share get one stretch, to keep hues
DARK = 0.15  # a picture whose median lies lower in its contrast has its shadows brightened
SAMPLED_PIXELS = 256**2
CLIPPED = 0.02  # the share of the pixels at each end that does not set the contrast
HEADROOM = (-0.1, 0.2)  # as shares of the contrast, so that what is darker or brighter still shows

_BRIGHTER = (255 * np.linspace(0, 1, 256) ** 0.6).astype(np.uint8)

Window = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Picture:
    """A (row, col, 3) array of bytes that reads the scene only where it is indexed.

    `limits` holds the values shown as black and as white, for each of the three `bands`.
    """

    scene: Scene
    bands: tuple[int, ...]
    limits: np.ndarray
    brightened: bool = False

    dtype = np.dtype(np.uint8)
    ndim = 3

    @classmethod
    def of(cls, scene: Scene, *, false: bool = False) -> "Picture":
        """A photograph as it is, and anything else stretched. Of a stack, the first plane."""
        bands = colour_bands(scene, false=false)
        if is_ready_for_screen(scene):
            return cls(scene, bands, np.array([(0.0, 255.0)] * 3))
        values = sample(scene, bands)
        of_band = {band: contrast(values[bands.index(band)]) for band in set(bands)}
        limits = np.array([of_band[band] for band in bands])
        (least, low), (high, most) = np.sort(limits, axis=0)[[0, -1]].T
        if scene.wavelengths is not None and high - low > ALIKE * (most - least):
            limits[:] = least, most
        green = (values[1] - limits[1, 0]) / np.ptp(limits[1])
        green = green[(green >= 0) & (green <= 1)]
        is_dark = green.size and np.median(green) < DARK  # water, or a scan beside a white ruler
        return cls(scene, bands, limits + np.diff(limits) * HEADROOM, bool(is_dark))

    @property
    def shape(self) -> tuple[int, int, int]:
        return (*self.scene.shape, 3)

    @property
    def size(self) -> int:
        return 3 * self.shape[0] * self.shape[1]

    def __getitem__(self, window: tuple[slice, ...]) -> np.ndarray:
        picture = _painted(_read(self.scene, self.bands, (window[0], window[1])), self.limits)
        return _BRIGHTER[picture] if self.brightened else picture

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)


def chips_alike(pictures: Sequence[Picture], window: Window) -> list[np.ndarray]:
    """A small window of each picture, all with one contrast. The usual colour keeps its hue."""
    centred = []
    largest = 0.0  # of the differences from the usual colour
    for picture in pictures:
        low, high = picture.limits.T[..., None, None]
        values = (_read(picture.scene, picture.bands, window) - low) / (high - low)
        # Far outside the scene's range lies only fill, or a target that may as well saturate.
        seen = values[:, (np.abs(values) < 10).all(axis=0)]
        usual = np.median(seen, axis=1)[:, None] if seen.size else np.full((3, 1), 0.5)
        largest = max(largest, np.abs(seen - usual).max(initial=0))
        lift = np.clip(usual.mean(), 0.35, 0.65) - usual.mean()
        centred.append((values - usual[..., None], usual[..., None] + lift))
    gain = max(0.45 / (largest or 1), 1)
    return [_painted(gain * apart + usual, np.array([(0, 1)] * 3)) for apart, usual in centred]


def is_ready_for_screen(scene: Scene) -> bool:
    """Whether it is a photograph in bytes, which is shown as it is stored."""
    return is_photograph(scene) and scene.band_count == 3 and scene.data.dtype == np.uint8


def colour_bands(scene: Scene, *, false: bool = False) -> tuple[int, ...]:
    """The bands to show as red, green and blue. One band is given three times.

    They are the file's own choice, or true colour, or else the cleanest band of each third of the
    spectrum. False colour shows the near infrared as red, or else is another choice of three.
    """
    good = scene.unflagged_bands if len(scene.unflagged_bands) else np.arange(scene.band_count)
    if scene.display_bands is not None and not false:
        return (tuple(scene.display_bands) * 3)[:3]
    if scene.wavelengths is not None:
        wanted = FALSE_COLOUR if false else TRUE_COLOUR
        away = np.abs(scene.wavelengths[good] - np.array(wanted)[:, None])
        near = [
            good[np.argsort(row, kind="stable")[: min(TRIED, (row <= NEAR_NM).sum())]]
            for row in away
        ]
        if all(map(len, near)):
            return tuple(int(one[np.isfinite(_noise(scene, one)).argmax()]) for one in near)
    if len(good) <= 2:
        return int(good[-1]), int(good[0]), int(good[0])
    if len(good) <= 4:  # red, green, blue and perhaps near infrared, as cameras store them
        red, green, blue = good[:3].tolist()
        return (int(good[-1]), red, green) if false else (red, green, blue)
    # Most sensors start in the visible, so the first bands come closest to true colour.
    thirds = np.array_split(
        good if false else good[: max(len(good) // 5, min(len(good) // 2, 30), 3)], 3
    )
    tried = [
        np.unique(third[np.arange(1, TRIED + 1) * len(third) // (TRIED + 1)]) for third in thirds
    ]
    return tuple(int(one[_noise(scene, one).argmin()]) for one in reversed(tried))


def contrast(values: Array, clipped: float = CLIPPED) -> tuple[float, float]:
    """The values to show as black and as white.

    Fill that no file declares is the lowest or the highest value there is, so those do not count.
    """
    values = np.asarray(values, float)
    values = np.sort(values[np.isfinite(values)])  # far faster than np.quantile
    if not len(values):
        return 0.0, 1.0
    inner = values[(values > values[0]) & (values < values[-1])] if clipped else values
    for some, share in ((inner, clipped), (values, 0)):
        places = np.multiply([share, 1 - share], len(some) - 1)
        low, high = np.interp(places, np.arange(len(some)), some) if len(some) else (0, 0)
        if low < high:
            return float(low), float(high)
    return float(low), float(low + max(abs(low), 1))


def sample(scene: Scene, bands: Sequence[int]) -> np.ndarray:
    """These bands on a coarse grid, with NaN for no-data."""
    step = max(round(np.sqrt(np.prod(scene.shape) / SAMPLED_PIXELS)), 1)
    return _read(scene, bands, (slice(None, None, step),) * 2)


def _noise(scene: Scene, bands: np.ndarray) -> np.ndarray:
    """How much neighbours differ, as a share of each band's contrast. An empty band has inf."""
    noise = np.full(len(bands), np.inf)
    for at, band in enumerate(sample(scene, bands.tolist())):
        steps = np.abs(np.diff(band.ravel()))
        if len(steps := steps[steps > 0]):
            noise[at] = np.median(steps) / np.ptp(contrast(band))
    return noise


def _read(scene: Scene, bands: Sequence[int], window: Window) -> np.ndarray:
    """(band, row, col) floats with NaN for no-data, which one band may lack by itself."""
    scene = scene.plane_at()
    distinct, order = np.unique(bands, return_inverse=True)
    if len(scene.data.shape) == 2:
        stored = np.asanyarray(scene.data[window])[None]
    else:
        stored = np.asanyarray(scene.data[(distinct.tolist(), *window)])
    values = np.array(stored, np.result_type(stored.dtype, "f4"))
    values[~has_data(stored, scene.nodata)] = np.nan
    if scene.declared_valid is not None:
        values[:, ~np.asarray(scene.declared_valid[window])] = np.nan
    return values[order]


def _painted(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """No-data is black."""
    picture = np.empty((*values.shape[1:], 3), np.uint8)
    for colour, (band, (low, high)) in enumerate(zip(values, limits.tolist(), strict=True)):
        picture[..., colour] = (np.fmax(band, low).clip(max=high) - low) * (
            255 / (high - low)
        ) + 0.5
    return picture
