"""The default detector beside RX on every labelled set, and what each of its parts contributes.

python benchmarks/spectral_study.py [sets] [parts]

It rewrites the table of sets in docs/detectors.md, and that of parts in docs/spectral.md.
The labelled sets are in $LEVAR_DATA.
"""

import csv
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from skimage.io import imread
from timing import DATA, markdown_table, rewrite

import levar

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from grounds import HIDDEN, share_found, with_hidden  # noqa: E402

SEEDS = (20, 21, 22)  # of the planted targets. None was used for tuning.
SETS = {
    "ten scenes": "scenes",
    "MUUFL": "more/muufl-panels.mat",
    "HAD100": "more/had100-colour",
    "infrared": "more/infrared",
    "noisy infrared": "more/infrared-noisy",
    "smFISH": "more/smfish",
    "puncta": "more/puncta",
    "ships": "more/ships",
    "thermal": "more/thermal",
    "tiles": "more/tiles",
}
PART_SETS = ("ten scenes", "MUUFL", "infrared", "puncta")
PARTS = {
    "as it is": {},
    "the smallest size only": {"look.SIZES": (6,)},
    "no clutter": {"clutter.Lines.clutter": lambda _, evidence, core, origin: 0 * evidence[core]},
    "no `ar`": {"look.TEXTURE_SHARE": 0.0, "look.WIDE_TEXTURE_SHARE": 0.0},
    "no spectrum": {"spectrum.LEAST_MARGIN": 100.0},
    "no faint spots": {"faint.STRONGEST": 0.0},
    "the least threshold": {"threshold.LONGEST_TAIL": 0.0},
}


@cache
def labelled(name):
    """The (scene, truth) of a set, in the order of their files' names."""
    path = DATA / SETS[name]
    if files := [path] if path.is_file() else sorted(path.glob("*.mat")):
        return [(scene, scene.truth) for scene in map(levar.read, files)]
    if (path / "boxes.csv").exists():
        return with_boxes(path)
    if points := next(path.glob("*_points.csv"), None):
        scene = levar.read(next(path.glob("*.png")))
        return [(scene, np.loadtxt(points, int, delimiter=",", skiprows=1))]
    maps = sorted(path.glob("*_gt.png"))
    images = [next(path.glob(each.name.replace("_gt.png", ".*"))) for each in maps]
    truths = [marks > marks.max() / 2 for marks in map(imread, maps)]
    return list(zip(map(levar.read, images), truths, strict=True))


def with_boxes(folder):
    images = {}
    for box in csv.DictReader((folder / "boxes.csv").read_text().splitlines()):
        if box["image"] not in images:
            scene = levar.read(next(folder.glob(box["image"] + ".*")))
            images[box["image"]] = scene, np.zeros(scene.shape, bool)
        rows, columns = (
            slice(max(int(box[f"{axis}0"]), 0), int(box[f"{axis}1"])) for axis in ("row", "col")
        )
        images[box["image"]][1][rows, columns] = True
    return [images[name] for name in sorted(images)]


def judged(name, detector="spectral"):
    """For each image of a set: its agreement, and its AUC and average precision if it has a map."""
    rows = []
    for scene, truth in labelled(name):
        result = levar.detect(scene, detector=detector)
        has_map = np.shape(truth) == scene.shape and truth.any()
        curve = levar.roc(result, truth) if has_map else None
        rows.append((levar.agreement(levar.segment(result), truth), curve))
    return rows


def summary(rows, count=3):
    """The last `count` of: mean AUC / mean average precision / pooled object F1."""
    agreements, curves = zip(*rows, strict=True)
    f1 = f"{sum(agreements[1:], agreements[0]).object_f1:.2f}"
    ranks = [(curve.auc, curve.average_precision) for curve in curves if curve is not None]
    if not ranks:
        return f1
    auc, precision = np.mean(ranks, axis=0)
    return " / ".join([f"{auc:.3f}", f"{precision:.2f}", f1][-count:])


def hidden_found(kind, detector="spectral", seeds=SEEDS):
    """(seed, scene): the share of planted targets that the default mask touches."""
    shares = []
    for rng in map(np.random.default_rng, seeds):
        planted = (with_hidden(scene, kind, rng) for scene, _ in labelled("ten scenes"))
        results = ((levar.detect(c, channel_axis=0, detector=detector), at) for c, at in planted)
        shares.append([share_found(result, targets) for result, targets in results])
    return np.array(shares)


def sets():
    rows = []
    for kind in HIDDEN:
        ours = hidden_found(kind)
        shares = ours, ours[:, 1::2], hidden_found(kind, "rx")
        rows.append([kind, *(f"{each.mean():.0%}" for each in shares)])
    for name in SETS:
        ours = judged(name)
        odd = summary(ours[1::2], 1) if len(ours) > 1 else ""
        rows.append([name, summary(ours), odd, summary(judged(name, "rx"))])
    return "detectors.md", markdown_table(["set", "`spectral`", "odd images (F1)", "`rx`"], rows)


def parts():
    rows = []
    for part, constants in PARTS.items():
        with ExitStack() as patches:
            for name, value in constants.items():
                patches.enter_context(patch(f"levar.detection.detectors.spectral.{name}", value))
            hidden = np.mean([hidden_found(kind, seeds=SEEDS[:1]) for kind in HIDDEN])
            rows.append([part, *(summary(judged(name), 2) for name in PART_SETS), f"{hidden:.0%}"])
    return "spectral.md", markdown_table(["", *PART_SETS, "planted"], rows)


def main():
    for study in sets, parts:
        if study.__name__ in (sys.argv[1:] or [study.__name__]):
            page, table = study()
            print(table)
            rewrite(ROOT / "docs" / page, study.__name__, table)


if __name__ == "__main__":
    main()
