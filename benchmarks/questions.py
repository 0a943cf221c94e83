"""`like`, `normal` and `since`: the figures of docs/questions.md, and the cases that run.py times.

python benchmarks/questions.py [--write]

It reads spectra, pairs, skin/faces and two cubes in $LEVAR_DATA.
"""

import sys
from pathlib import Path

import numpy as np
import spectral
from PIL import Image
from scipy import ndimage
from skin import planted
from timing import DATA, Case, markdown_table, rewrite

import levar

PAGE = Path(__file__).resolve().parents[1] / "docs" / "questions.md"
SKIN = levar.PRESETS["Skin"]
CUBES = {
    "MUUFL": ("layouts/muufl-with-wavelengths.mat", 1),
    "EnMAP": ("formats/enmap_potsdam_tile.tif", 10_000),
}


def minerals(name, count=40):
    """Each mineral fills 3 to 10% of five pixels. ACE is told the scene's unit, and we are not."""
    file, white = CUBES[name]
    scene = levar.read(DATA / file)
    bands = scene.with_data(scene.unflagged_bands)
    ground = np.asarray(scene.data, float)[bands]
    nm = scene.wavelengths[bands]
    valid = np.ones(scene.shape, bool) if scene.valid is None else scene.valid
    library = [*levar.read_spectra(DATA / "spectra/USGS_Mineral_Spectral_Library.sli").values()]
    rng = np.random.default_rng(0)
    figures = []
    for number in rng.choice(len(library), count, replace=False):
        target = white * np.interp(nm, *library[number])
        truth = np.zeros(scene.shape, bool)
        truth.flat[rng.choice(np.flatnonzero(valid), 5, replace=False)] = True
        cube = ground + truth * rng.uniform(0.03, 0.1, truth.shape) * (target - ground.T).T
        ours, absent = (
            levar.detect(levar.Scene(each, nm, valid, channel_axis=0), like=library[number])
            for each in (cube, ground)
        )
        pixels = cube.transpose(1, 2, 0)
        statistics = spectral.calc_stats(pixels, valid)
        sign = np.sign(spectral.matched_filter(pixels, target, statistics))
        ace = sign * spectral.ace(pixels, target, statistics)
        precisions = [levar.roc(each, truth, mask=valid).average_precision for each in (ours, ace)]
        figures.append([*precisions, levar.segment(absent).count])
    ours, ace, false = np.mean(figures, axis=0)
    return [
        f"{count} minerals, {name}",
        f"average precision {ours:.2f} (ACE {ace:.2f}); {false:.1f} objects if absent",
    ]


def trays(count=20):
    clean = [levar.samples.tray(seed, foreign=0) for seed in range(3)]
    recipe = levar.detect(clean[0], normal=clean).recipe
    failed = [
        sum(
            levar.analyse(levar.samples.tray(3 + seed, foreign=foreign), recipe).found.count > 0
            for seed in range(count)
        )
        for foreign in (1, 0)
    ]
    return ["synthetic trays", f"{failed[0]} of {count} bad ones fail, and {failed[1]} clean ones"]


def landsat():
    folder = DATA / "pairs/taizhou"
    changed, unchanged = (
        np.array(Image.open(folder / f"{name}.bmp").convert("L")) > 127
        for name in ("change", "unchanged")
    )
    result = levar.detect(folder / "2003TM", since=folder / "2000TM")
    curve = levar.roc(result, changed, mask=changed | unchanged)
    return ["Landsat, Taizhou, 2000 and 2003", f"AUC {curve.auc:.3f}"]


def two_visits(path, seed):
    """The smiling photograph, turned and dimmed; and the other face, with new spots."""
    smiling = np.array(Image.open(path.with_name(path.name.replace("_03", "_08"))))
    turn = np.random.default_rng(seed).uniform(-5, 5)
    before = ndimage.rotate(0.9 * smiling, turn, reshape=False, order=1, mode="nearest")
    return np.rint(before).astype(np.uint8), planted(path, seed)


def faces():
    figures = []
    for seed, path in enumerate(sorted((DATA / "skin/faces").glob("*_03.jpg"))):
        before, face = two_visits(path, seed)
        result = levar.detect(face.photo, channel_axis=-1, recipe=SKIN, since=before)
        found = levar.segment(result)
        hits = {found.labels[row, col] for row, col, *_ in face.spots} - {0}
        figures.append([len(hits) / len(face.spots), found.count - len(hits)])
    recall, false = np.mean(figures, axis=0)
    return [
        f"{len(figures)} faces, smiling and then not",
        f"{recall:.0%} of the new spots, with {false:.1f} false a pair",
    ]


def cases():
    rng = np.random.default_rng(0)
    tile = levar.read(DATA / "scenes/abu-airport-1.mat").data.transpose(1, 2, 0)
    cube = np.ascontiguousarray(np.tile(tile, (5, 4, 1)), np.float32)
    cube += rng.standard_normal(cube.shape, np.float32)
    target = cube[10, 88].astype(float)
    yield Case(
        "`like`, 500 x 400 x 205",
        lambda: levar.detect(cube, channel_axis=-1, like=target),
        "Spectral Python's `ace`",
        lambda: spectral.ace(cube, target),
        products=cube.size * cube.shape[-1] / 2,  # in single precision, which is twice as fast
    )
    before, face = two_visits(min((DATA / "skin/faces").glob("*_03.jpg")), 0)
    yield Case(
        "`since`, two faces of 1350 x 1350",
        lambda: levar.detect(face.photo, channel_axis=-1, recipe=SKIN, since=before),
        "one Skin run",
        lambda: levar.detect(face.photo, channel_axis=-1, recipe=SKIN),
        moved=2 * before.nbytes,
    )


if __name__ == "__main__":
    table = markdown_table(["case", "result"], [*map(minerals, CUBES), trays(), landsat(), faces()])
    print(table)
    if "--write" in sys.argv:
        rewrite(PAGE, "questions", table)
