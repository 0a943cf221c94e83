"""Open exported work again."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import levar
from levar.base.arrays import Array
from levar.detection.facts import AtPoints
from levar.detection.result import Detection
from levar.georeference import Georeference
from levar.io.packing import unpack_truth
from levar.io.write.maps import FORMATS
from levar.recipe.settings import Recipe
from levar.scene import Scene
from levar.workflow.analysis import Analysis
from levar.workflow.detecting import as_scene
from levar.workflow.record import RECORD, Record, likeness, result_name

if TYPE_CHECKING:
    from levar import Review, Segmentation


@dataclass(frozen=True, eq=False, repr=False)
class SavedWork:
    """An exported analysis, ready for more tuning and review.

    `score` is exactly the exported one, and lazy if it is large. `review` is empty if nothing
    was reviewed. `source` is where the input was; it need not be there any more. A cube whose
    bands were named one by one has their files as `parts` instead. `version` is that of the levar
    that made it, if it said. A `foreign` score was made by another program.
    """

    score: Array
    default_threshold: float
    recipe: Recipe
    review: Review
    region: Array | None
    truth: np.ndarray | None
    georeference: Georeference | None
    source: Path | None
    _name: str
    _record: Record
    pixel_size: float | None = None
    version: str | None = None
    foreign: bool = False
    parts: tuple[Path, ...] = ()

    def analysis(self, scene: Scene | None = None) -> Analysis:
        """The analysis as it was exported. Without `scene`, the input is read if it is at hand."""
        return self._analysis(scene or self._image())

    def segment(self) -> Segmentation:
        """The mask and the objects as they were exported."""
        return self._analysis(None).found

    def _analysis(self, scene: Scene | None) -> Analysis:
        record = self._record
        detection = Detection(
            self.score,
            record.figures["threshold"],
            self.recipe,
            notes=tuple(record.notes or ()),
            pixel_size=self.pixel_size,
            default_threshold=self.default_threshold,
            facts=None if record.spots is None else AtPoints(record.spots),
            georeference=self.georeference,
            given_region=self.region,
        )
        work = {"truth": self.truth, "region": self.region, "review": self.review}
        return Analysis(scene, self.recipe, detection, foreign=self.foreign, **work)  # type: ignore[arg-type]

    def _image(self) -> Scene:
        """The input. Where that has gone or changed, the score stands in for it."""
        path = self.source
        if path and path.exists() and self._record.image not in (None, likeness(path)):
            path = None  # the review must not pass for that of the new image
        elif source := self.parts or path:
            with suppress(ValueError, OSError):
                scene = as_scene(source, self.recipe.replace(truth_variable=""))
                if scene.stacked + scene.shape == self.score.shape:
                    return scene.replace(name=self._name, georeference=self.georeference)
        return Scene(
            self.score[..., None, :, :],
            channel_axis=-3,
            name=self._name,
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
    path.stat()
    name = result_name(path)
    if name is None:
        raise ValueError(f"{path} is no exported file. Choose one such as NAME_score.tif.")
    record_path = path.with_name(name + RECORD)
    if not record_path.exists():
        raise FileNotFoundError(f"{path.name} cannot be reopened without {record_path}.")
    record = Record.load(record_path)
    score = _read_map(path.parent, name, "score", record)
    if score is None or score.size != np.prod(record.shape):
        raise ValueError(f"The score beside {record_path} is not the one that was exported.")
    region, truth = drawn(path.parent, name, record)
    place = record.georeference and Georeference(
        record.georeference["transform"] and tuple(record.georeference["transform"]),
        record.georeference["crs"],
    )
    if (swath := _read_map(path.parent, name, "lonlat", record)) is not None:
        place = Georeference(None, None, *np.asarray(swath, np.float64))
    return SavedWork(
        score=score.reshape(record.shape).astype(np.float64),
        default_threshold=record.default_threshold,
        recipe=record.read_recipe(),
        review=record.read_review(),
        region=region,
        truth=truth,
        georeference=place or None,
        source=None if record.source is None else Path(record.source),
        _name=name,
        _record=record,
        pixel_size=record.pixel_size,
        version=record.made_by,
        foreign=record.foreign,
        parts=tuple(map(Path, record.parts or ())),
    )


def drawn(folder: Path, name: str, record: Record) -> tuple[Array | None, np.ndarray | None]:
    """The region and the truth of a result."""
    region, truth = _read_map(folder, name, "region", record), record.truth
    if region is not None:
        region = (region == 1).reshape(record.shape if region.ndim > 2 else region.shape)
    return region, None if truth is None else unpack_truth(truth)


def _read_map(folder: Path, name: str, kind: str, record: Record) -> Array | None:
    for suffix, *_ in FORMATS.values():
        if f"_{kind}{suffix}" in record.files:
            path = folder / f"{name}_{kind}{suffix}"
            data = levar.read(path, channel_axis=0, truth_variable="").data
            if isinstance(data, np.ndarray):
                return data
            import dask.array as da

            return da.from_array(data, chunks=(1, 2048, 2048)[-data.ndim :], name=False)
    return None
