"""The outlines of objects on the map, as GeoJSON."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from levar.base.progress import in_turn
from levar.georeference import Georeference
from levar.io.write.tables import rounded
from levar.objects.runs import Runs, locate, origin
from levar.objects.segmentation import Segmentation
from levar.objects.table import as_lists

_ROWS_AT_ONCE = 1024
_DECIMALS = 10  # of a degree: a hundredth of a millimetre


def write_geojson(
    path: Path, found: Segmentation, columns: Mapping[str, np.ndarray], place: Georeference
) -> None:
    """One feature for each object that counts, with its row of `columns`. `path` is a draft."""
    outlines = list(_outlines(found))
    corners = np.concatenate([np.empty((0, 2)), *(r for _, rings in outlines for r in rings)])
    degrees = np.column_stack(place.lonlat(corners[:, 1] - 0.5, corners[:, 0] - 0.5))  # type: ignore[arg-type]
    polygons = defaultdict(list)
    at = 0
    for label, rings in outlines:
        placed = []
        for number, ring in enumerate(rings):
            placed.append(_ring(degrees[at : at + len(ring)], degrees[at, 0], hole=number > 0))
            at += len(ring)
        if all(placed):
            polygons[label].append(placed)

    def feature(values: tuple[Any, ...]) -> str:
        row = dict(zip(columns, values, strict=True))
        parts = polygons[row["label"]]
        geometry = {"type": "MultiPolygon", "coordinates": parts} if parts else None
        return json.dumps({"type": "Feature", "properties": row, "geometry": geometry})

    kept = as_lists({name: column[found.kept] for name, column in columns.items()})
    rows = zip(*(rounded(name, cells) for name, cells in kept.items()), strict=True)
    features = ",\n".join(map(feature, rows))
    path.write_text(f'{{"type": "FeatureCollection", "features": [\n{features}\n]}}\n', "utf-8")


def _outlines(found: Segmentation) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Each 4-connected piece: its label, and its rings of (col, row) along the pixels' edges."""
    from rasterio import Affine
    from rasterio.features import shapes

    # An object is traced whole, with the others that start in the same band of rows.
    _, first = np.unique(found.run_labels, return_index=True)
    planes, rows, _ = locate(found.runs.starts[first])
    bands = (planes * found.score.shape[-2] + rows - rows % _ROWS_AT_ONCE)[found.run_rows]
    kept = found.kept[found.run_rows]
    for band in in_turn(np.unique(bands[kept]), 0.3):
        chosen = kept & (bands == band)
        runs: Runs = found.runs[chosen]
        window = runs.bounds(0, found.score.shape)
        labels = runs.shifted(-origin(window)).draw(window.shape, found.run_labels[chosen])
        corner = Affine.translation(window.columns.start, window.rows.start)
        for polygon, label in shapes(labels, labels > 0, transform=corner):
            yield int(label), [np.array(ring) for ring in polygon["coordinates"]]


def _ring(points: np.ndarray, near: float, *, hole: bool) -> list[list[float]] | None:
    """Anticlockwise, or clockwise for a hole, and unbroken by the 180th meridian."""
    if not np.isfinite(points).all():
        return None
    points = points - np.outer(np.round((points[:, 0] - near) / 360), (360, 0))
    x, y = (points - points[0]).T
    anticlockwise = x[:-1] @ y[1:] > x[1:] @ y[:-1]
    return points[:: -1 if anticlockwise == hole else 1].round(_DECIMALS).tolist()
