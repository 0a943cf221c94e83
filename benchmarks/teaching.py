"""What decisions teach, and what groups save: the figures of docs/teaching.md.

    python benchmarks/teaching.py [--write] [lessons] [cubes] [groups] [speed]

It reads scenes and more in $LEVAR_DATA. The reviewer is simulated from the truth.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from timing import DATA, best_time, markdown_table, rewrite, spoken

import levar
from levar.objects.teaching.teacher import Teacher

PAGE = Path(__file__).resolve().parents[1] / "docs" / "teaching.md"
DECISIONS = 30  # for a lesson
LEAST_EACH = 3  # decisions on one image
ORDERS = 3  # in which the images of a set are met
# So many images at the start of each set were used for tuning.
TUNED_ON = {"tiles": 70, "thermal": 18, "ships": 6, "had100-colour": 0, "infrared": 0}
MOSAIC_SIDE = 100
MOSAIC_BANDS = 175


def labelled(name):
    """The images of a set, each with its truth."""
    folder = DATA / "more" / name
    if not (folder / "boxes.csv").exists():
        for path in sorted(folder.glob("*_gt.png")):
            scene = levar.read(next(folder.glob(path.name.replace("_gt.png", ".*"))))
            yield scene.replace(truth=np.array(Image.open(path).convert("L")) > 127)
        return
    with (folder / "boxes.csv").open(newline="") as file:
        boxes = list(csv.DictReader(file))
    for image in dict.fromkeys(box["image"] for box in boxes):
        scene = levar.read(next(folder.glob(f"{image}.*")))
        truth = np.zeros(scene.shape, bool)
        for box in boxes:
            if box["image"] == image:
                corner = {key: max(int(box[key]), 0) for key in ("row0", "row1", "col0", "col1")}
                truth[corner["row0"] : corner["row1"], corner["col0"] : corner["col1"]] = True
        yield scene.replace(truth=truth)


def are_true(found, truth):
    return np.isin(found.table["label"], found.labels[truth])


class Pupil:
    """One image, which is scored once and then put under many lessons."""

    def __init__(self, scene):
        self.scene = scene
        self.own = levar.detect(scene)
        self._teacher = Teacher(scene, self.own)

    def under(self, lesson):
        return self.own if lesson is None else self._teacher.under(lesson)

    def agreement(self, lesson):
        return levar.agreement(levar.segment(self.under(lesson)), self.scene.truth)


def lesson_from(pupils):
    """The reviewer decides the highest few objects of each image, under the lesson so far."""
    each = max(DECISIONS // len(pupils), LEAST_EACH)
    lesson = None
    for pupil in pupils[: DECISIONS // each]:
        result = pupil.under(lesson)
        found = levar.segment(result)
        peaks = np.c_[found.table["peak_row"], found.table["peak_col"]][:each]
        true = are_true(found, pupil.scene.truth)[:each]
        taught = levar.teach(pupil.scene, result, accepted=peaks[true], rejected=peaks[~true])
        lesson = taught.recipe.taught
    return lesson


def object_f1(pupils, lesson):
    first, *others = (pupil.agreement(lesson) for pupil in pupils)
    return sum(others, first).object_f1


def before_and_after(pupils):
    """Object F1 without a lesson, and on each half of the images with that of the other half."""
    if not pupils:
        return ""
    taught = []
    for seed in range(ORDERS):
        met = np.random.default_rng(seed).permutation(pupils).tolist()
        for teaching, judged in ((met[::2], met[1::2]), (met[1::2], met[::2])):
            taught.append(object_f1(judged, lesson_from(teaching)))
    return f"{object_f1(pupils, None):.2f} to {np.mean(taught):.2f}"


def lessons():
    yield ["set", "tuned on", "held out"]
    for name, tuned_on in TUNED_ON.items():
        pupils = [Pupil(scene) for scene in labelled(name)]
        yield [name, before_and_after(pupils[:tuned_on]), before_and_after(pupils[tuned_on:])]


def ten_scenes():
    return [levar.read(path) for path in sorted((DATA / "scenes").glob("*.mat"))]


def reviewed(scene, learning):
    """Average precision after five decisions, and the false objects before 90% of the true."""
    own = levar.detect(scene)
    found = levar.segment(own)
    teacher = Teacher(scene, own)
    review = levar.Review()
    true = are_true(found, scene.truth)
    met = []
    after_five = own
    while len(met) < len(true):
        ranks = teacher.ranks(teacher.measured(found), found, review)
        ranks[met] = -np.inf
        met.append(ranks.argmax())
        decision = "accepted" if true[met[-1]] else "rejected"
        review.decide(found, found.table["label"][met[-1]], decision, example=learning)
        if learning and len(met) == min(5, len(true)):
            after_five = teacher.under(teacher.lesson(found, review))
    needed = np.searchsorted(np.cumsum(true[met]), 0.9 * true.sum())
    return levar.roc(after_five, scene.truth).average_precision, np.sum(~true[met][:needed])


def cubes():
    yield ["scenes", "average precision", "false objects met"]
    scenes = ten_scenes()
    for name, some in (("five, tuned on", scenes[::2]), ("five, held out", scenes[1::2])):
        own, taught = (np.array([reviewed(each, on) for each in some]).T for on in (False, True))
        precision = f"{own[0].mean():.3f} to {taught[0].mean():.3f}"
        yield [name, precision, f"{own[1].sum():.0f} to {taught[1].sum():.0f}"]


def mosaic(scenes):
    """The scenes in two rows, cut or mirrored to one size, with as many bands and one scale."""
    cells = []
    for scene in scenes:
        bands = np.linspace(0, scene.band_count - 1, MOSAIC_BANDS).round().astype(int)
        cube = np.asarray(scene.data, "f4")[bands]
        both = np.concatenate([cube / cube.mean(), [scene.truth]])[:, :MOSAIC_SIDE, :MOSAIC_SIDE]
        lacking = [(0, 0), *((0, MOSAIC_SIDE - side) for side in both.shape[1:])]
        cells.append(np.pad(both, lacking, "symmetric"))
    whole = np.block([cells[::2], cells[1::2]])
    return levar.Scene(whole[:-1], truth=whole[-1] > 0, channel_axis=0)


def decisions_needed(scene):
    """One by one, as a single group, and by groups."""
    own = levar.detect(scene)
    found = levar.segment(own)
    true = are_true(found, scene.truth)
    groups = Teacher(scene, own).measured(found).groups
    return len(true), by_groups(0 * groups, true), by_groups(groups, true)


def by_groups(groups, true):
    """A group takes one decision, and one more for each exception in it."""
    wanted = np.bincount(groups, true)
    return int(len(wanted) + np.minimum(wanted, np.bincount(groups) - wanted).sum())


def groups():
    yield ["list", "one by one", "all as one group", "by groups"]
    scenes = ten_scenes()
    lists = {"a mosaic of the ten scenes": [mosaic(scenes)], "the ten, each alone": scenes}
    for name, images in (lists | {"the six ports": labelled("ships")}).items():
        yield [name, *map(str, np.sum([decisions_needed(each) for each in images], axis=0))]


def speed():
    """One more decision, after 100, on a list of 100,000 objects."""
    yield ["bands", "to decide, and to reorder 100,000 objects"]
    rng = np.random.default_rng(0)
    score = np.zeros((1264, 1268))
    score[1::4, 1::4] = 5 + rng.exponential(5, (316, 317))
    score = ndimage.maximum_filter(score, 2)
    for bands in (3, 100):
        scene = levar.Scene(rng.random((bands, *score.shape), "f4") + score, channel_axis=0)
        yield [str(bands), spoken(best_time(one_decision(scene, levar.Detection(score, 4.0))))]


def one_decision(scene, own):
    found = levar.segment(own)
    teacher = Teacher(scene, own)
    objects = teacher.measured(found)
    review = levar.Review()
    labels = iter(found.table["label"])

    def decide():
        label = next(labels)
        review.decide(found, label, "accepted" if label % 2 else "rejected")
        return np.argsort(-teacher.ranks(objects, found, review), kind="stable")

    for _ in range(100):
        decide()
    return decide


if __name__ == "__main__":
    for table in (lessons, cubes, groups, speed):
        if table.__name__ in sys.argv or set(sys.argv[1:]) <= {"--write"}:
            header, *rows = table()
            print(text := markdown_table(header, rows), flush=True)
            if "--write" in sys.argv and table is not speed:
                rewrite(PAGE, table.__name__, text)
