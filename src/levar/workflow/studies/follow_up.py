"""From one visit to the next: carrying named regions, and telling new and gone spots.

What is worked out is kept in each image's record, and worked out again only when it is outdated.
"""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from levar.bands import choose_bands
from levar.base.errors import explain
from levar.io.packing import pack_mask, unpack_mask
from levar.scene import Scene
from levar.workflow.detecting import as_scene, compare_spots
from levar.workflow.record import MASK_NODATA, Record, likeness
from levar.workflow.reopening import read_map
from levar.workflow.studies.folder import without_folders

BEFORE = "before"
AFTER = "after"
ELSEWHERE = "elsewhere"  # outside every named region
WHOLE = "all"  # an image with no named region


def follow_up(visits: list[Record]) -> dict[str, str]:
    """Bring up to date the records of one subject's visits, which are in order.

    Returns a sentence for each image that could not be compared with another.
    """
    series = _Series(visits)
    problems: dict[str, str] = {}
    for at in range(len(visits)):
        for step in (series.carry_regions, series.compare_with_before, series.compare_with_after):
            try:
                step(at)
            except (ValueError, OSError) as error:
                folders = (record.source.parent for record in visits if record.source)
                problems.setdefault(visits[at].name, without_folders(explain(error), *folders))
    return problems


def absent(record: Record, side: str, other: Record) -> list[int | None] | None:
    """For each object: 1 if the visit on that `side` has no such spot, 0 if it has, and None if it
    does not show the place. None for all if the two have not been compared.
    """
    known = record.compared.get(side, {})
    places = _places(record)
    if known.get("image") != other.image or known["mismatch"] or set(places) - set(known["absent"]):
        return None
    return [known["absent"][place] for place in places]


def in_regions(record: Record) -> tuple[list[str], dict[str, int]]:
    """The region of each object, by its centre; and the pixels that were scored in each region."""
    objects = record.objects or {"row": [], "col": []}
    if not record.regions:
        return [WHOLE] * len(objects["row"]), {WHOLE: record.figures["valid_pixels"]}
    known = record.in_regions
    if not known or known["of"] != _checksum(record.regions):
        names = [ELSEWHERE, *record.regions]
        labels = _as_labels(record)
        mask = np.asarray(read_map(record, "mask")).reshape(-1, *labels.shape)
        pixels = np.bincount(labels.ravel(), (mask != MASK_NODATA).sum(axis=0).ravel(), len(names))
        rows, columns = np.rint([objects["row"], objects["col"]]).astype(int)
        known = {
            "of": _checksum(record.regions),
            "objects": [names[label] for label in labels[rows, columns]],
            "pixels": {name: int(pixels[names.index(name)]) for name in [*names[1:], ELSEWHERE]},
        }
        record.update(in_regions=known)
    return known["objects"], known["pixels"]


@dataclass
class _Series:
    records: list[Record]
    _scenes: dict[int, Scene] = field(default_factory=dict)

    def carry_regions(self, at: int) -> None:
        """From the nearest visit that has its own; of two, the earlier."""
        from levar.alignment.aligning import align

        record = self.records[at]
        drawn = [k for k, each in enumerate(self.records) if each.work.get("regions")]
        source = min(drawn, key=lambda k: abs(k - at), default=at)
        origin = self.records[source]
        key = None if source == at else _checksum([origin.image, origin.regions])
        if key == (record.carried and record.carried["of"]):
            return
        carried = None
        if key is not None:
            moving, fixed = (self._field(k) for k in (source, at))
            self.records[at] = record.update(carried=None)  # lest outdated ones outlive a mismatch
            labels = align(moving, fixed, flexible=True).warp_labels(_as_labels(origin))
            masks = {name: pack_mask(labels == k) for k, name in enumerate(origin.regions, 1)}
            carried = {"of": key, "regions": masks}
        self.records[at] = record.update(carried=carried)

    def compare_with_before(self, at: int) -> None:
        if at > 0:
            self._compare(at, BEFORE, at - 1)

    def compare_with_after(self, at: int) -> None:
        if at + 1 < len(self.records):
            self._compare(at, AFTER, at + 1)

    def _compare(self, at: int, side: str, other: int) -> None:
        from levar.alignment.aligning import MismatchError

        record = self.records[at]
        recipe = record.read_recipe()
        if recipe.detector != "spots" or record.objects is None or record.since is not None:
            return
        known = record.compared.get(side, {})
        failed = known.get("image") == self.records[other].image and known["mismatch"]
        if not failed and absent(record, side, self.records[other]) is None:
            known = {"image": self.records[other].image, "mismatch": "", "absent": {}}
            places = np.column_stack([record.objects["row"], record.objects["col"]])
            widths = 2 * np.sqrt(np.array(record.objects["area"]) / np.pi)
            scenes = self._scene(at), self._scene(other)
            try:
                _, answers = compare_spots(*scenes, recipe, places, widths)
                plain = [None if np.isnan(answer) else int(answer) for answer in answers]
                known["absent"] = dict(zip(_places(record), plain, strict=True))
            except MismatchError as error:
                known["mismatch"] = str(error)
            self.records[at] = record.update(compared=record.compared | {side: known})
        if known["mismatch"] and side == BEFORE:
            raise ValueError(known["mismatch"])

    def _scene(self, at: int) -> Scene:
        """Only neighbours are held on to, as photographs can be large."""
        record = self.records[at]
        if at not in self._scenes:
            if record.source is None or likeness(record.source) != record.image:
                raise ValueError(f"The image of {record.name} has changed.")
            self._scenes = {k: each for k, each in self._scenes.items() if abs(k - at) <= 2}
            recipe = record.read_recipe().replace(truth_variable="")
            self._scenes[at] = as_scene(record.source, recipe)
        return self._scenes[at]

    def _field(self, at: int) -> Any:
        scene = self._scene(at)
        return scene.field(choose_bands(scene, self.records[at].read_recipe()))


def _as_labels(record: Record) -> np.ndarray:
    """Its regions numbered from 1. Where two overlap, the later one counts."""
    labels = np.zeros(record.shape[-2:], np.min_scalar_type(len(record.regions)))
    for label, packed in enumerate(record.regions.values(), 1):
        labels[unpack_mask(packed)] = label
    return labels


def _places(record: Record) -> list[str]:
    objects = record.objects or {"peak_row": [], "peak_col": []}
    return [
        f"{row} {col}" for row, col in zip(objects["peak_row"], objects["peak_col"], strict=True)
    ]


def _checksum(value: Any) -> int:
    return zlib.crc32(json.dumps(value).encode())
