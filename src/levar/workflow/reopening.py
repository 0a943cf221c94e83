"""Open exported work again."""

from __future__ import annotations

from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np

import levar
from levar.base import atomic
from levar.base.arrays import Array
from levar.detection.facts import AtPoints
from levar.detection.result import Detection
from levar.georeference import Georeference
from levar.io.packing import unpack_mask, unpack_truth
from levar.io.write.maps import FORMATS
from levar.scene import Scene
from levar.workflow.analysis import Analysis
from levar.workflow.detecting import as_scene
from levar.workflow.record import RECORD, Record, likeness, result_name


class SavedWork:
    """An exported analysis, ready for more tuning and review.

    `score` is exactly the exported one, and lazy if it is large. `review` is empty if nothing
    was reviewed. `regions` are the named parts that are counted apart. `source` is where the input
    was; it need not be there any more. A cube whose bands were named one by one has their files as
    `parts` instead. `version` is that of the levar that made it, if it said. A `foreign` score was
    made by another program.
    """

    def __init__(self, record: Record) -> None:
        score = read_map(record, "score")
        if score is None or score.size != np.prod(record.shape):
            raise ValueError(f"The score beside {record.path} is not the one that was exported.")
        if (region := read_map(record, "region")) is not None:
            region = (region == 1).reshape(record.shape if region.ndim > 2 else region.shape)
        self.record = record
        self.score = score.reshape(record.shape).astype(np.float64)
        self.default_threshold = record.default_threshold
        self.recipe = record.read_recipe()
        self.review = record.read_review()
        self.region = region
        self.truth = None if record.truth is None else unpack_truth(record.truth)
        self.georeference = _georeference(record)
        self.source = record.source
        self.parts = record.parts
        self.pixel_size = record.pixel_size
        self.version = record.made_by
        self.foreign = record.foreign

    @property
    def regions(self) -> dict[str, np.ndarray]:
        return {name: unpack_mask(mask) for name, mask in self.record.regions.items()}

    def analysis(self, scene: Scene | None = None) -> Analysis:
        """The analysis as it was exported. Without `scene`, the input is read if it is at hand."""
        return self._analysis(scene or self._image())

    def segment(self) -> levar.Segmentation:
        """The mask and the objects as they were exported."""
        return self._analysis(None).found

    def _analysis(self, scene: Scene | None) -> Analysis:
        record = self.record
        detection = Detection(
            self.score,
            record.figures["threshold"],
            self.recipe,
            widths=(record.widths[0], record.widths[1]) if record.widths else None,
            quality=tuple(record.quality),
            bands=tuple(record.bands),
            notes=tuple(record.notes or ()),
            pixel_size=self.pixel_size,
            default_threshold=self.default_threshold,
            facts=None if record.facts is None else AtPoints(record.facts),
            georeference=self.georeference,
            given_region=self.region,
        )
        work = {"truth": self.truth, "region": self.region, "review": self.review}
        return Analysis(scene, self.recipe, detection, foreign=self.foreign, **work)  # type: ignore[arg-type]

    def _image(self) -> Scene:
        """The input. Where that has gone or changed, the score stands in for it."""
        path = self.source
        if path and path.exists() and self.record.image not in (None, likeness(path)):
            path = None  # the review must not pass for that of the new image
        elif source := self.parts or path:
            with suppress(ValueError, OSError):
                scene = as_scene(source, self.recipe.replace(truth_variable=""))
                if scene.stacked + scene.shape == self.score.shape:
                    return scene.replace(name=self.record.name, georeference=self.georeference)
        return Scene(
            self.score[..., None, :, :],
            channel_axis=-3,
            name=self.record.name,
            georeference=self.georeference,
            path=path,
            parts=self.parts,
        )

    def __repr__(self) -> str:
        of = f" of {self.source.name!r}" if self.source else ""
        maker = "another program" if self.foreign else self.recipe.detector
        size = " x ".join(map(str, self.score.shape))
        return f"<SavedWork{of} by {maker}: {size} pixels, {self.review.decisions:,} decision(s)>"


def reopen(path: str | PathLike[str]) -> SavedWork:
    """Open the result that `path`, any one of its files, belongs to."""
    path = Path(path).expanduser()
    with suppress(OSError):  # the folder may be one that can only be read
        atomic.recover(path.parent)
    path.stat()
    name = result_name(path)
    if name is None:
        raise ValueError(f"{path} is no exported file. Choose one such as NAME_score.tif.")
    record_path = path.with_name(name + RECORD)
    if not record_path.exists():
        raise FileNotFoundError(f"{path.name} cannot be reopened without {record_path}.")
    return SavedWork(Record.load(record_path))


def read_map(record: Record, kind: str) -> Array | None:
    """The result's "score", "mask", "region" or "lonlat", if it has one. A large one is lazy."""
    for suffix, *_ in FORMATS.values():
        if (ending := f"_{kind}{suffix}") in record.files:
            data = levar.read(record.file(ending), channel_axis=0, truth_variable="").data
            if isinstance(data, np.ndarray):
                return data
            import dask.array as da

            return da.from_array(data, chunks=(1, 2048, 2048)[-data.ndim :], name=False)
    return None


def _georeference(record: Record) -> Georeference | None:
    if (swath := read_map(record, "lonlat")) is not None:
        return Georeference(None, None, *np.asarray(swath, np.float64))
    if not (place := record.georeference):
        return None
    return Georeference(place["transform"] and tuple(place["transform"]), place["crs"])
