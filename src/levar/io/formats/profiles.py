"""A photograph's colours in sRGB, whatever colour space it was saved in (ICC.1:2010).

littleCMS converts 8-bit pictures. Pillow offers it no deeper ones, so those are converted here,
by the profile's tone curves and matrix.
"""

import io
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image, ImageCms

Curve = Callable[[np.ndarray], np.ndarray]  # from stored values, 0 to 1, to light

CONVERTED = "The colours were converted to sRGB, from the colour space that the file states."
NOT_APPLIED = "The file's colour profile does not suit its values, and is not applied."
GREY_NOT_APPLIED = "Grey values are as stored: the file's profile is not applied."

_TAG_TABLE = 128  # the byte at which a profile's header ends
_TERMS = ("gamma", "gamma a b", "gamma a b e", "gamma a b c d", "gamma a b c d e f")  # by formula
_ROUNDING = 1  # the level by which two profiles of one colour space may differ
_PIXELS_AT_ONCE = 2**16  # so that the floats stay in the processor's cache


def _parametric(
    values: np.ndarray,
    gamma: float,
    a: float = 1,
    b: float = 0,
    c: float = 0,
    d: float = 0,
    e: float = 0,
    f: float = 0,
) -> np.ndarray:
    """The most general of the standard's parametric curves, with its own names for the terms."""
    return np.where(values >= d, np.maximum(a * values + b, 0) ** gamma + e, c * values + f)


def _tabulated(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.interp(values, np.linspace(0, 1, len(table)), table)


def _srgb_curve(values: np.ndarray) -> np.ndarray:
    return _parametric(values, 2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


@dataclass(frozen=True, eq=False)
class ColourSpace:
    """Red, green and blue: each one's tone curve, and its XYZ under D50."""

    curves: tuple[Curve, ...]
    primaries: tuple[tuple[float, ...], ...]

    def to_srgb(self, pixels: np.ndarray) -> np.ndarray:
        """Convert (row, col, 3) of 8 or 16 bits, and keep its type."""
        white = np.iinfo(pixels.dtype).max
        light = [curve(np.arange(white + 1) / white).astype(np.float32) for curve in self.curves]
        matrix = np.float32(np.array(self.primaries) @ np.linalg.inv(_primaries(_srgb_profile())))
        stored = pixels.reshape(-1, 3)
        result = np.empty_like(stored)
        for start in range(0, len(stored), _PIXELS_AT_ONCE):
            part = slice(start, start + _PIXELS_AT_ONCE)
            linear = np.column_stack([light[k][stored[part, k]] for k in range(3)]) @ matrix
            result[part] = np.rint(white * _srgb_encoded(linear.clip(0, 1)))
        return result.reshape(pixels.shape)


# Cameras may name these two in place of embedding a profile.
ADOBE_RGB = ColourSpace(
    (partial(_parametric, gamma=563 / 256),) * 3,
    ((0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457)),
)
DISPLAY_P3 = ColourSpace(
    (_srgb_curve,) * 3,
    ((0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407)),
)


def conversion(
    profile: bytes, dtype: np.dtype, notes: list[str]
) -> Callable[[np.ndarray], np.ndarray] | None:
    """What turns (row, col, 3) values of this profile into sRGB; None if they are to stay."""
    levels = np.arange(0, 256, 15, dtype=np.uint8)
    probe = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    with suppress(ImageCms.PyCMSError, OSError, struct.error):
        if np.abs(_by_littlecms(profile, probe) - probe.astype(int)).max() <= _ROUNDING:
            return None
        space = _colour_space(profile) if dtype == np.uint16 else None
        if space or dtype == np.uint8:
            notes.append(CONVERTED)
            return space.to_srgb if space else partial(_by_littlecms, profile)
    notes.append(NOT_APPLIED)
    return None


def cmyk_as_rgb(picture: Image.Image, notes: list[str]) -> np.ndarray:
    """By the picture's profile, or else by Pillow's plain formula."""
    if profile := picture.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError, OSError):
            pixels = _by_littlecms(profile, picture)
            notes.append(CONVERTED)
            return pixels
        notes.append(NOT_APPLIED)
    return np.asarray(picture.convert("RGB"))


def _by_littlecms(profile: bytes, pixels: Image.Image | np.ndarray) -> np.ndarray:
    picture = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    transform = ImageCms.buildTransform(source, _srgb_profile(), picture.mode, "RGB")
    return np.asarray(transform.apply(picture))


def _srgb_profile() -> ImageCms.ImageCmsProfile:
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))


def _srgb_encoded(light: np.ndarray) -> np.ndarray:
    """IEC 61966-2-1."""
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _primaries(profile: ImageCms.ImageCmsProfile) -> tuple[tuple[float, ...], ...]:
    colours = ("red", "green", "blue")
    return tuple(getattr(profile.profile, f"{colour}_colorant")[0] for colour in colours)


def _colour_space(profile: bytes) -> ColourSpace | None:
    """None for a profile that has only lookup tables, as a scanner's may."""
    opened = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    if not opened.profile.is_matrix_shaper:
        return None
    (count,) = struct.unpack_from(">I", profile, _TAG_TABLE)
    entries = struct.iter_unpack(">4sII", profile[_TAG_TABLE + 4 :][: 12 * count])
    tags = {name: profile[start : start + size] for name, start, size in entries}
    curves = tuple(_tone_curve(tags[name]) for name in (b"rTRC", b"gTRC", b"bTRC"))
    return ColourSpace(curves, _primaries(opened))


def _tone_curve(tag: bytes) -> Curve:
    """A tag of the type "curv" (a table, or one gamma) or "para" (a formula)."""
    body = tag[12:]
    if tag.startswith(b"curv"):
        table = np.frombuffer(body, ">u2", count=int.from_bytes(tag[8:12]))
        if len(table) > 1:
            return partial(_tabulated, table / 65535)
        return partial(_parametric, gamma=table[0] / 256 if len(table) else 1)
    names = _TERMS[int.from_bytes(tag[8:10])].split()
    terms = np.frombuffer(body, ">i4", count=len(names)) / 65536
    return partial(_parametric, **dict(zip(names, terms, strict=True)))
