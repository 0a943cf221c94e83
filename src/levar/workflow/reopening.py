"""Open exported work again."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import levar
from levar.base.arrays import Array
from levar.io.packing import unpack_mask
from levar.io.write.maps import FORMATS
from levar.recipe.settings import Recipe
from levar.scene import Georeference
from levar.workflow.analysis import truth_for
from levar.workflow.record import RECORD, Record, result_name

if TYPE_CHECKING:
    from levar import Review, Segmentation


@dataclass(frozen=True, eq=False)
class SavedWork:
    """An exported analysis, ready for more tuning and review.

    `score` is exactly the exported one, and lazy if it is large. `review` is empty if nothing
    was reviewed. `source` is where the input was; it need not be there any more.
    """

    score: Array
    default_threshold: float
    recipe: Recipe
    review: Review
    region: Array | None
    truth: np.ndarray | None
    georeference: Georeference | None
    source: Path | None

    def segment(self) -> Segmentation:
        """The mask and the objects as they were exported."""
        detection = levar.Detection(self.score, self.default_threshold, self.recipe)
        return levar.segment(detection, truth=truth_for(self.truth, self.score), review=self.review)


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
    region = _read_map(path.parent, name, "region", record)
    place = record.georeference
    return SavedWork(
        score=score.reshape(record.shape),
        default_threshold=record.default_threshold,
        recipe=Recipe().replace(**record.recipe),
        review=levar.Review.from_dict(record.review) if record.review else levar.Review(),
        region=None if region is None else region == 1,
        truth=None if record.truth is None else unpack_mask(record.truth),
        georeference=Georeference(tuple(place["transform"]), place["crs"]) if place else None,
        source=None if record.source is None else Path(record.source),
    )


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
