"""The Skin preset on real skin: the figures of docs/skin.md. It takes a few minutes.

python benchmarks/skin.py

It reads skin/ and more/puncta in $LEVAR_DATA. The tiles and the backs have marked lesions. The
faces have only landmarks, so spots are planted on them, and the landmarks tell where there can be
none. Every third tile, every second face and the first back were set aside during tuning.
"""

import csv
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from scipy import ndimage, stats
from skimage.color import rgb2lab
from skimage.draw import polygon2mask
from skimage.transform import downscale_local_mean
from timing import DATA

import levar

SKIN = levar.PRESETS["Skin"]
# What each absorbs of red, green and blue. Brown is that of the tiles' moles.
PIGMENTS = {"red": np.array([0.3, 1, 0.85]), "brown": np.array([0.45, 1, 1.4])}
FACE_MM = 0.3  # the width of a pixel
TILE_MM = 0.26
# Outlines, in the numbers of the faces' 189 landmarks.
HEAD = np.r_[109, 134:145, 112:115, 133:124:-1, 111, 110]
EARS = np.r_[109, 115:120, 111, 110], np.r_[112, 120:125, 114, 113]
EYES = np.r_[18, 34:39, 22, 30:27:-1], np.r_[23, 39:44, 27, 33:30:-1]
BROWS = np.r_[71:77, 84, 83], np.r_[77:83, 86, 85]
LIPS, NOSTRILS = np.r_[87:94, 108:103:-1], np.r_[63, 65, 179, 182, 70, 68, 69, 55, 64]


@dataclass
class Face:
    """`photo` has the `spots` (row, col, width, colour), all on `bare` skin; `off` is no skin.

    It was made from the `original` by adding the `amounts` of each pigment.
    """

    photo: np.ndarray
    original: np.ndarray
    amounts: np.ndarray
    spots: list
    bare: np.ndarray
    off: np.ndarray
    dark: bool


def planted(path, seed, count=12):
    """The face with soft, slightly oval spots, 1.5 to 5 mm wide, saved again as a JPEG."""
    photo, rng = np.array(Image.open(path)), np.random.default_rng(seed)
    points = np.loadtxt(path.with_suffix(".tem"), skiprows=1, max_rows=189)[:, ::-1]

    def within(pixels, *outlines):
        drawn = np.any([polygon2mask(photo.shape[:2], points[each]) for each in outlines], axis=0)
        grown = ndimage.maximum_filter if pixels > 0 else ndimage.minimum_filter
        return grown(drawn, 2 * abs(pixels) + 1)

    features = *EYES, *BROWS, LIPS, NOSTRILS
    bare = within(-25, HEAD) & ~within(20, *features)
    off = ~within(20, HEAD, *EARS)
    off[int(points[[125, 133], 0].min()) :] = False  # the neck is skin, but is not judged
    amounts, room, spots = np.zeros((*bare.shape, 2), "f4"), np.argwhere(bare), []
    down, right = np.mgrid[-30:31, -30:31]
    for pigment, colour in list(enumerate(PIGMENTS)) * (count // 2):
        row, col = room[rng.integers(len(room))]
        room = room[np.hypot(*(room - (row, col)).T) > 45]
        width, stretch = rng.uniform(5, 16.5), rng.uniform(1, 1.2)
        turned = (down + 1j * right) * np.exp(1j * rng.uniform(0, np.pi)) * 2 / width
        shape = 0.5 ** ((turned.real * stretch) ** 2 + (turned.imag / stretch) ** 2)
        amounts[row + down, col + right, pigment] += rng.uniform(0.3, 0.6) * shape
        spots.append((row, col, width, colour))
    saved = io.BytesIO()
    darkened = photo * np.exp(-amounts @ list(PIGMENTS.values()) / 2.2)
    Image.fromarray(np.uint8(darkened + 0.5)).save(saved, "JPEG", quality=90)
    dark = np.median(rgb2lab(photo[bare][::99])[:, 0]) < 50
    off |= within(3, *features)
    return Face(np.array(Image.open(saved)), photo, amounts, spots, bare, off, dark)


def resized(photo, zoom):
    size = [round(side * zoom) for side in photo.shape[1::-1]]
    return np.array(Image.fromarray(photo).resize(size, Image.BICUBIC))


def as_cube(face, wavelengths, folder):
    """Half the size. Shade, blood and melanin come from the photograph; their spectra from data."""
    light = ((resized(face.original, 0.5) + 4.0) / 255) ** 2.2
    density = -np.log(light / np.median(light[face.bare[::2, ::2]], axis=0))
    colours = np.array([np.ones(3), PIGMENTS["red"], (0.75, 1, 1.15)])  # the last is a tan
    # Unmixing magnifies JPEG's errors of colour, so the finest texture is taken for shade.
    amounts = ndimage.gaussian_filter(density @ np.linalg.inv(colours), (1, 1, 0))
    amounts[..., 0] += (density - amounts @ colours).mean(axis=-1)
    amounts[..., 1:] += downscale_local_mean(face.amounts, (2, 2, 1))
    nm, oxy, deoxy, melanin, _ = np.loadtxt(folder / "absorption.csv", delimiter=",", skiprows=1).T
    spectra = [np.ones(len(wavelengths))] + [
        np.sqrt(np.interp(wavelengths, nm, each) / np.interp(550, nm, each))
        for each in (0.7 * oxy + 0.3 * deoxy, melanin)
    ]
    people = np.loadtxt(folder / "nist-skin-reflectance.csv", delimiter=",", skiprows=1)
    cube = np.interp(wavelengths, people[:, 0], people[:, 1:].mean(axis=1))
    cube = np.minimum(cube * np.exp(-amounts @ spectra), 1)
    cube += np.random.default_rng(0).normal(0, 0.003, cube.shape)
    return levar.Scene(cube.astype("f4"), wavelengths, channel_axis=-1)


def analysed(image, pixel_size=None):
    is_colour = isinstance(image, np.ndarray) and image.ndim == 3
    scene = levar.Scene(image, channel_axis=-1) if is_colour else image
    return levar.analyse(scene, SKIN, pixel_size=pixel_size)


def judged(face, image):
    """The shares found and named rightly, and the objects off the skin and on it besides."""
    table = analysed(image).found.table
    zoom = image.shape[0] / face.photo.shape[0]
    rows, cols = (((table[axis] + 0.5) / zoom).astype(int) for axis in ("row", "col"))
    near = np.array([np.hypot(rows - r, cols - c) <= 0.85 * w + 2 for r, c, w, _ in face.spots])
    named = [
        table["colour"][hits][0] == spot[3]
        for hits, spot in zip(near, face.spots, strict=True)
        if hits.any()
    ]
    others = face.bare[rows, cols] & ~near.any(axis=0)
    return near.any(axis=1).mean(), np.mean(named or [0]), face.off[rows, cols].sum(), others.sum()


def puncta_precision(folder):
    result = levar.detect(folder / "cells.tif", detector="spots", look_for="bright")
    return levar.roc(result, np.array(Image.open(folder / "cells_gt.png"))).average_precision


def matches(found, boxes):
    """(peak, whether it is the first object in one of the boxes) for each object, highest first."""
    unmatched = [set(np.unique(found.labels[box])) for box in boxes]
    rows = []
    for label, peak in found.table[["label", "peak"]]:
        match = next((inside for inside in unmatched if label in inside), None)
        if match is not None:
            unmatched.remove(match)
        rows.append((peak, match is not None))
    return rows


def tiles_in(folder):
    """For each tile: its matches, and how many lesions are boxed."""
    boxes = {}
    with (folder / "boxes.csv").open() as file:
        for row in csv.DictReader(file):
            ends = [max(int(row[name]), 0) for name in ("row0", "row1", "col0", "col1")]
            boxes.setdefault(row["image"], []).append((slice(*ends[:2]), slice(*ends[2:])))
    return [
        (matches(analysed(folder / f"{name}.png", TILE_MM).found, each), len(each))
        for name, each in sorted(boxes.items())
    ]


def recall_and_best_f1(tiles):
    """Pooled over the tiles; and the threshold that gives that F1."""
    peaks, true = np.transpose(sorted((row for rows, _ in tiles for row in rows), reverse=True))
    wanted = sum(count for _, count in tiles)
    f1 = 2 * np.cumsum(true) / (np.arange(1, len(true) + 1) + wanted)
    return true.sum() / wanted, f1.max(), peaks[f1.argmax()]


def report_lesions(folder):
    tiles = tiles_in(folder / "lesions")
    for name, some in (("all tiles", tiles), ("set aside", tiles[2::3])):
        recall, f1, threshold = recall_and_best_f1(some)
        objects = np.mean([len(rows) for rows, _ in some])
        print(f"{name}: {recall:.0%} found, {objects:.0f} a tile; F1 {f1:.2f} at {threshold:.1f}")
    for path in sorted((folder / "backs").glob("*.jpg")):
        marks = np.loadtxt(path.with_name(f"{path.stem}_moles.csv"), int, delimiter=",", skiprows=1)
        boxes = [np.s_[row - 10 : row + 11, col - 10 : col + 11] for row, col in marks]
        rows = matches(analysed(path).found, boxes)
        print(f"{path.stem}: {sum(true for _, true in rows)} of {len(marks)}, among {len(rows)}")


def print_means(name, figures):
    """`figures` has a row for each face."""
    means = [np.nanmean(some, axis=0).round(2) for some in (figures, figures[1::2])]
    print(f"{name}: {means[0]}; set aside: {means[1]}")


def report_planted(faces, spectra):
    forms = {
        "photograph, 1.8 megapixels": lambda face: face.photo,
        "enlarged to 16 megapixels": lambda face: resized(face.photo, 3),
        "reduced to 0.2 megapixels": lambda face: resized(face.photo, 1 / 3),
        "its green band alone": lambda face: face.photo[..., 1],
        "made cube, 450 to 700 nm": lambda face: as_cube(face, np.r_[450:701:10], spectra),
        "made cube, 700 to 1000 nm": lambda face: as_cube(face, np.r_[700:1001:10], spectra),
    }
    print("found on lighter skin, on dark skin, right colour, off the skin, others on the skin")
    dark = np.array([face.dark for face in faces])
    for name, form in forms.items():
        found, *rest = np.transpose([judged(face, form(face)) for face in faces])
        by_tone = np.where(dark, np.nan, found), np.where(dark, found, np.nan)
        print_means(name, np.column_stack([*by_tone, *rest]))


def with_light(photo, gain=1.0, added=0.0):
    light = (photo / 255) ** 2.2 * gain + added
    return np.uint8(255 * light.clip(0, 1) ** (1 / 2.2) + 0.5)


def harder_spots(face):
    """The share found of the wider red spots, given pale heads; and of a mole 15 mm wide."""
    rows, cols = np.indices(face.bare.shape)
    pustules = [spot[:3] for spot in face.spots if spot[3] == "red" and spot[2] > 9]
    heads = np.zeros(face.bare.shape)
    for row, col, width in pustules:
        heads += 0.5 ** ((np.hypot(rows - row, cols - col) * 5 / width) ** 2)
    row, col, *_ = face.spots[1]
    mole = np.hypot(rows - row, cols - col) < 7.5 / FACE_MM
    gain = np.exp(np.multiply.outer(heads, (0.3, 0.9, 0.7)) - mole[..., None] * PIGMENTS["brown"])
    mask = analysed(with_light(face.photo, gain), FACE_MM).found.mask
    found = [mask[row, col] for row, col, _ in pustules]
    return np.mean(found) if found else np.nan, mask[mole].mean() > 0.6


def report_cameras(faces):
    def by_pillow(change):
        return lambda photo: np.array(change(Image.fromarray(photo)))

    changes = {
        "unchanged": lambda photo: photo,
        "vivid": by_pillow(lambda picture: ImageEnhance.Color(picture).enhance(1.5)),
        "muted": by_pillow(lambda picture: ImageEnhance.Color(picture).enhance(0.7)),
        "cold light": lambda photo: with_light(photo, (0.8, 1, 1.3)),
        "12 bits": lambda photo: photo * np.uint16(16),
        "wider frame": lambda photo: np.pad(photo, ((400, 0), (500, 500), (0, 0)), "edge"),
        "blurred": by_pillow(lambda picture: picture.filter(ImageFilter.GaussianBlur(3))),
        "overexposed": lambda photo: with_light(photo, 2.5),
    }
    print("change of a face's count, and the share warned of")
    counts = [analysed(face.photo, FACE_MM).found.count for face in faces]
    for name, change in changes.items():
        rows = []
        for face, count in zip(faces, counts, strict=True):
            other = analysed(change(face.photo), FACE_MM)
            rows.append((abs(other.found.count / count - 1), bool(other.detection.quality)))
        print_means(name, rows)


def report_retest(paths):
    """Bland and Altman's bias and limits of agreement: the smiling photograph less the neutral."""
    pairs = [(path, path.with_name(path.name.replace("_03", "_08"))) for path in paths]
    counts = []
    faults = []
    for path in np.ravel(pairs):
        analysis = analysed(path, FACE_MM)
        counts.append(analysis.found.count)
        faults += analysis.detection.quality
    first, second = np.reshape(counts, (-1, 2)).T
    bias = np.mean(second - first)
    spread = 1.96 * np.std(second - first, ddof=1)
    print(f"retest: {first.mean():.1f} spots a face; bias {bias:+.1f} ({bias / first.mean():+.0%})")
    print(f"limits of agreement {bias - spread:+.0f} to {bias + spread:+.0f}")
    print(f"Spearman {stats.spearmanr(first, second)[0]:.2f}")
    print(f"warnings on these {len(counts)} good photographs: {faults}")


def main(data):
    report_lesions(data / "skin")
    paths = sorted((data / "skin" / "faces").glob("*_03.jpg"))
    report_retest(paths)
    faces = [planted(path, seed) for seed, path in enumerate(paths)]
    print(f"{sum(face.dark for face in faces)} of {len(faces)} faces are dark")
    print_means("pustules, large moles", [harder_spots(face) for face in faces])
    report_cameras(faces)
    report_planted(faces, data / "skin" / "spectra")
    print(f"puncta: average precision {puncta_precision(data / 'more' / 'puncta'):.3f}")


if __name__ == "__main__":
    main(DATA)
