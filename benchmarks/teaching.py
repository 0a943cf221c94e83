"""What a few decisions teach: the figures of docs/teaching.md. It takes a few minutes.

python benchmarks/teaching.py [--write]

It reads scenes and skin/faces in $LEVAR_DATA. The reviewer is simulated from the truth.
"""

import sys
from pathlib import Path

import numpy as np
from skin import SKIN, planted
from timing import DATA, markdown_table, rewrite

import levar
from levar.objects.teacher import Teacher

PAGE = Path(__file__).resolve().parents[1] / "docs" / "teaching.md"


def reviewed(scene, detector, teach):
    """Average precision after five decisions, and the false objects before 90% of the true."""
    first = levar.detect(scene, detector=detector)
    found, teacher, review = levar.segment(first), Teacher(scene, first), levar.Review()
    true = np.isin(found.table["label"], found.labels[scene.truth])
    met, after_five = [], first
    while len(met) < len(true):
        ranks = np.array(teacher.peaks(found, review))
        ranks[met] = -np.inf
        met.append(ranks.argmax())
        decision = "accepted" if true[met[-1]] else "rejected"
        review.decide(found, met[-1] + 1, decision, example=teach)
        if len(met) == min(5, len(true)):
            after_five = teacher.taught(review)
    needed = np.searchsorted(np.cumsum(true[met]), 0.9 * true.sum())
    return levar.roc(after_five, scene.truth).average_precision, np.sum(~true[met][:needed])


def cubes(folder):
    scenes = [levar.read(path) for path in sorted(folder.glob("*.mat"))]
    for detector in ("spectral", "ar", "rx"):
        own, taught = (np.array([reviewed(s, detector, on) for s in scenes]).T for on in (0, 1))
        precision = f"{own[0].mean():.3f} to {taught[0].mean():.3f}"
        yield [f"`{detector}`", precision, f"{own[1].sum():.0f} to {taught[1].sum():.0f}"]


def candidates(face, result, colours):
    """Every spot that scores at all, and whether it is a planted one of `colours`."""
    table = levar.segment(result, threshold=1e-9).table
    wanted = np.zeros(len(table), bool)
    for row, col, width, colour in face.spots:
        hits = np.flatnonzero(np.hypot(table["row"] - row, table["col"] - col) <= 0.85 * width + 2)
        wanted[hits[:1]] |= colour in colours
    # The neck and the ears have no planted spots, but many real ones.
    judged = (face.bare | face.off)[table["peak_row"], table["peak_col"]]
    return table[judged], wanted[judged]


def figures(faces, results, colours):
    """Average precision over spots; and at the threshold, the share found and the other objects."""
    pairs = [candidates(face, each, colours) for face, each in zip(faces, results, strict=True)]
    peaks = np.concatenate([table["peak"] for table, _ in pairs]) / results[0].threshold
    wanted = np.concatenate([wanted for _, wanted in pairs])
    total = sum(spot[3] in colours for face in faces for spot in face.spots)
    precision = levar.roc(peaks, wanted).average_precision * wanted.sum() / total
    return precision, (peaks[wanted] > 1).sum() / total, (peaks[~wanted] > 1).sum() / len(faces)


def skin(folder, rounds=3):
    """Five random objects on each of two people teach; all the other people are judged."""
    faces = [planted(path, seed) for seed, path in enumerate(sorted(folder.glob("*_03.jpg")))]
    scenes = [levar.Scene(face.photo, channel_axis=-1) for face in faces]
    own = [levar.detect(scene, recipe=SKIN) for scene in scenes]
    for colours in (["red", "brown"], ["red"], ["brown"]):
        before, after = [], []
        for seed in range(rounds):
            rng, recipe = np.random.default_rng(seed), SKIN
            order = rng.permutation(len(faces))
            for k in order[:2]:
                result = levar.detect(scenes[k], recipe=recipe)
                table, wanted = candidates(faces[k], result, colours)
                seen = rng.permutation(np.flatnonzero(table["peak"] > result.threshold))[:5]
                places = np.c_[table["peak_row"], table["peak_col"]][seen]
                yes, no = places[wanted[seen]], places[~wanted[seen]]
                recipe = levar.teach(scenes[k], result, accepted=yes, rejected=no).recipe
            others = [faces[k] for k in order[2:]]
            before.append(figures(others, [own[k] for k in order[2:]], colours))
            taught = [levar.detect(scenes[k], recipe=recipe) for k in order[2:]]
            after.append(figures(others, taught, colours))
        pairs = zip(np.mean(before, 0), np.mean(after, 0), (".2f", ".0%", ".1f"), strict=True)
        yield [" and ".join(colours), *(f"{a:{form}} to {b:{form}}" for a, b, form in pairs)]


def main(data):
    tables = {
        "cubes": (["detector", "average precision", "false objects met"], cubes(data / "scenes")),
        "faces": (
            ["spots wanted", "average precision", "found", "other objects per face"],
            skin(data / "skin" / "faces"),
        ),
    }
    for marker, (header, rows) in tables.items():
        print(text := markdown_table(header, list(rows)), flush=True)
        if "--write" in sys.argv:
            rewrite(PAGE, marker, text)


if __name__ == "__main__":
    main(DATA)
