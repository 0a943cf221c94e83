"""From one visit to the next: carrying named regions, and telling new and gone spots.

What is worked out is kept in each image's record, and worked out again only when it is outdated.
"""

import json
import zlib
from collections.abc import Callable
from functools import lru_cache, partial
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

ELSEWHERE = "elsewhere"  # outside every named region
WHOLE = "all"  # an image with no named region
_HELD = 4  # images in memory: a visit, its neighbours, and the one with the regions


def follow_up(visits: list[Record]) -> dict[str, str]:
    """Bring up to date the records of one subject's visits, which are in order.

    Returns a sentence for each image that could not be compared with another.
    """
    scene_at = lru_cache(_HELD)(lambda at: _scene_of(visits[at]))
    problems: dict[str, str] = {}
    for at in range(len(visits)):
        neighbours = [other for other in (at - 1, at + 1) if 0 <= other < len(visits)]
        steps = [partial(_carry_regions, visits, at, scene_at)]
        steps += [partial(_compare, visits, at, other, scene_at) for other in neighbours]
        for step in steps:
            try:
                step()
            except (ValueError, OSError) as error:
                folders = (record.source.parent for record in visits if record.source)
                problems.setdefault(visits[at].name, without_folders(explain(error), *folders))
    return problems


def absent(record: Record, other: Record) -> list[int | None] | None:
    """For each object: 1 if the `other` visit has no such spot, 0 if it has, and None if it does
    not show the place. None for all if the two have not been compared.
    """
    known = record.compared.get(str(other.image))
    places = _places(record)
    if not isinstance(known, dict) or set(places) - set(known):
        return None
    return [known[place] for place in places]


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


def _carry_regions(visits: list[Record], at: int, scene_at: Callable[[int], Scene]) -> None:
    """From the nearest visit that has its own; of two, the earlier."""
    from levar.alignment.aligning import align

    record = visits[at]
    drawn = [k for k, each in enumerate(visits) if each.work.get("regions")]
    source = min(drawn, key=lambda k: abs(k - at), default=at)
    origin = visits[source]
    key = None if source == at else _checksum([origin.image, origin.regions])
    if key == (record.carried and record.carried["of"]):
        return
    fields = [
        scene_at(k).field(choose_bands(scene_at(k), visits[k].read_recipe()))
        for k in (source, at)
        if key is not None
    ]
    visits[at] = record.update(carried=None)  # lest outdated ones outlive a mismatch
    if fields:
        labels = align(*fields, flexible=True).warp_labels(_as_labels(origin))
        masks = {name: pack_mask(labels == k) for k, name in enumerate(origin.regions, 1)}
        visits[at] = record.update(carried={"of": key, "regions": masks})


def _compare(visits: list[Record], at: int, other: int, scene_at: Callable[[int], Scene]) -> None:
    """`compared` gets the answer for each place, or else why the two images do not match."""
    from levar.alignment.aligning import MismatchError

    record = visits[at]
    recipe = record.read_recipe()
    if recipe.detector != "spots" or record.objects is None or record.since is not None:
        return
    known = record.compared.get(image := str(visits[other].image))
    if not isinstance(known, str) and absent(record, visits[other]) is None:
        places = np.column_stack([record.objects["row"], record.objects["col"]])
        widths = 2 * np.sqrt(np.array(record.objects["area"]) / np.pi)
        try:
            answers = compare_spots(scene_at(at), scene_at(other), recipe, places, widths)
            known = dict(zip(_places(record), answers, strict=True))
        except MismatchError as error:
            known = str(error)
        visits[at] = record.update(compared=record.compared | {image: known})
    if isinstance(known, str) and other < at:
        raise ValueError(known)


def _scene_of(record: Record) -> Scene:
    if record.source is None or likeness(record.source) != record.image:
        raise ValueError(f"The image of {record.name} has changed.")
    return as_scene(record.source, record.read_recipe().replace(truth_variable=""))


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
