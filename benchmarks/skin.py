"""The Skin preset on real skin: the figures of docs/skin.md. It takes a few minutes.

python benchmarks/skin.py

It reads skin/faces, skin/spectra and more/puncta in $LEVAR_DATA. The faces have landmarks but no
spot labels, so spots are planted on them, and the landmarks tell where there can be none.
"""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage, stats
from skimage.color import rgb2lab
from skimage.draw import polygon2mask
from skimage.transform import downscale_local_mean
from timing import DATA

import levar

SKIN = levar.PRESETS["Skin"]
PIGMENTS = {"red": np.array([0.3, 1, 0.85]), "brown": np.array([0.75, 1, 1.15])}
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
    colours = np.array([np.ones(3), *PIGMENTS.values()])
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


def spots_in(image):
    is_colour = isinstance(image, np.ndarray) and image.ndim == 3
    scene = levar.Scene(image, channel_axis=-1) if is_colour else image
    return levar.segment(levar.detect(scene, recipe=SKIN)).table


def judged(face, image):
    """The shares found and named rightly, and the objects off the skin and on it besides."""
    table = spots_in(image)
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


def main(data):
    spectra, paths = data / "skin" / "spectra", sorted((data / "skin" / "faces").glob("*_03.jpg"))
    forms = {
        "photograph, 1.8 megapixels": lambda face: face.photo,
        "enlarged to 16 megapixels": lambda face: resized(face.photo, 3),
        "reduced to 0.2 megapixels": lambda face: resized(face.photo, 1 / 3),
        "its green band alone": lambda face: face.photo[..., 1],
        "made cube, 450 to 700 nm": lambda face: as_cube(face, np.r_[450:701:10], spectra),
        "made cube, 700 to 1000 nm": lambda face: as_cube(face, np.r_[700:1001:10], spectra),
    }
    figures, dark, counts = [], [], []
    for seed, path in enumerate(paths):
        face = planted(path, seed)
        figures.append([judged(face, form(face)) for form in forms.values()])
        dark.append(face.dark)
        photo, smiling = (np.array(Image.open(str(path).replace("_03.", f"_0{k}."))) for k in "38")
        again = photo, smiling, photo[41:-27, 33:-35], np.uint8(0.9 * photo + 0.5)
        counts.append([len(spots_in(each)) for each in again])

    print("| | found, lighter | found, dark | right colour | off the skin | others on skin |")
    for name, each in zip(forms, np.swapaxes(figures, 0, 1), strict=True):
        found, named, off, others = each.T
        shares = found[~np.array(dark)].mean(), found[dark].mean(), named @ found / found.sum()
        print(f"| {name} |", *(f"{share:.0%} |" for share in shares), end=" ")
        print(f"{off.mean():.1f} | {others.mean():.1f} |")
    first, second, *changed = np.transpose(counts)
    print(f"{sum(dark)} of {len(dark)} dark; retest {stats.spearmanr(first, second)[0]:.2f}")
    for name, count in zip(("10% cropped", "10% less light"), changed, strict=True):
        change = np.median(abs(count / first - 1))
        print(f"{name}: {count.sum() / first.sum() - 1:+.0%} in all, {change:.0%} typically")
    print(f"puncta: average precision {puncta_precision(data / 'more' / 'puncta'):.3f}")


if __name__ == "__main__":
    main(DATA)
