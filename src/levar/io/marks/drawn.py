"""Truth and regions that were drawn in another program: GeoJSON, labelme, and ImageJ's ROIs."""

import base64
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from levar.base.limits import check_result
from levar.base.points import checked_truth
from levar.io.marks.canvas import LONGITUDE_LATITUDE, Canvas, look_like_degrees
from levar.io.read.choices import FileContentError
from levar.labelled.variable import numbers_of

_CIRCLE_SIDES = 256
_CENTRE = 0.5  # of a pixel, from its corner


@dataclass(frozen=True, eq=False)
class Shape:
    """A "Polygon", "LineString" or "Point".

    Each of its `parts` is (n, 2) of x and y, from the image's corner. A polygon's rings cut holes
    in each other. `plane` is its place in a stack, or () for every plane.
    """

    kind: str
    parts: list[np.ndarray]
    plane: tuple[int, ...] = ()
    name: str = ""


def read_drawn(path: Path, canvas: Canvas, notes: list[str]) -> np.ndarray:
    """A map of all that the shapes cover; or points, if there is nothing else."""
    shapes = [shape for shape in _shapes_in(path, canvas) if sum(map(len, shape.parts))]
    near = [shape for shape in shapes if _reaches(shape, canvas)]
    if shapes and not near:
        raise FileContentError(f"All that is drawn in {path.name} lies outside the image.")
    if len(near) < len(shapes):
        notes.append(f"{len(shapes) - len(near)} shape(s) in {path.name} lie outside the image.")
    for plane in {shape.plane for shape in near}:
        if not all(0 <= at < count for at, count in zip(plane, canvas.stacked, strict=False)):
            raise FileContentError(f"{path.name} has a shape on a plane that the image lacks.")
    if near and all(shape.kind == "Point" for shape in near):
        points = ([(*shape.plane, *np.floor(shape.parts[0][0, ::-1]))] for shape in near)
        return np.concatenate([checked_truth(point, canvas.shape) for point in points])
    return _filled(near, canvas)


def named_outlines(path: Path, canvas: Canvas, most: int) -> dict[str, np.ndarray]:
    """For each name in the file, a map of what its shapes cover; none if there are over `most`."""
    named: dict[str, list[Shape]] = {}
    for shape in _shapes_in(path, canvas):
        if shape.name and sum(map(len, shape.parts)) and _reaches(shape, canvas):
            named.setdefault(shape.name, []).append(shape)
    if len(named) > most:
        return {}
    return {name: _filled(shapes, canvas) for name, shapes in named.items()}


def _called(name: Any, shapes: Iterable[Shape]) -> list[Shape]:
    return [replace(shape, name=str(name or shape.name).strip()) for shape in shapes]


def _shapes_in(path: Path, canvas: Canvas) -> list[Shape]:
    suffix = path.suffix.lower()
    if suffix in (".json", ".geojson"):
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise FileContentError(f"{path.name} is not valid JSON: {error}.") from None
        if isinstance(content, dict) and "shapes" in content:
            return _of_labelme(content, path, canvas)
        items = content if isinstance(content, list) else [content]  # QuPath may save a list
        if all(isinstance(item, dict) and "type" in item for item in items):
            return _of_geojson(items, path, canvas)
    elif rois := _rois_in(path):
        return [shape for roi in rois for shape in _called(_name_of(roi), _of_roi(roi, canvas))]
    raise FileContentError(
        f"{path.name} is not read as truth or as a region. Save outlines as GeoJSON, as labelme's "
        "JSON, or as ImageJ's ROIs (.roi, RoiSet.zip); a map as a picture or an array; and points "
        "as CSV."
    )


def _reaches(shape: Shape, canvas: Canvas) -> bool:
    """Whether its bounding box overlaps the image."""
    corners = np.vstack(shape.parts)
    size = canvas.shape[:-3:-1]
    return bool((corners.min(axis=0) < size).all() and (corners.max(axis=0) >= 0).all())


def _filled(shapes: list[Shape], canvas: Canvas) -> np.ndarray:
    from rasterio.features import rasterize

    check_result(np.prod(canvas.shape, dtype=float))
    marks = np.zeros(canvas.shape, np.uint8)
    for plane in sorted({shape.plane for shape in shapes}, key=len):
        own = [geometry for shape in shapes if shape.plane == plane for geometry in _drawn(shape)]
        marks[plane] |= rasterize(own, canvas.shape[-2:], dtype="uint8")
    return marks.view(bool)


def _drawn(shape: Shape) -> Iterator[dict[str, Any]]:
    """As GeoJSON for GDAL, which marks the pixels whose centres a polygon holds."""
    corners = np.vstack(shape.parts)
    if shape.kind == "LineString" and len(corners) > 1:
        yield {"type": "LineString", "coordinates": corners.tolist()}
        return
    rings = [np.vstack([ring, ring[0]]).tolist() for ring in shape.parts if len(ring) > 2]
    if rings:
        yield {"type": "Polygon", "coordinates": rings}
    if not rings or np.ptp(corners, axis=0).min() < 1:  # so thin that it may hold no centre
        yield {"type": "Point", "coordinates": corners.mean(axis=0).tolist()}


def _places(listed: list, path: Path) -> np.ndarray:
    """(n, 2) of x and y. A height is dropped."""
    places = [numbers_of(place)[:2] for place in listed]
    for place, given in zip(places, listed, strict=True):
        if len(place) < 2 or not np.isfinite(place).all():
            raise FileContentError(f"In {path.name}, {given!r:.40} is no pair of numbers.")
    return np.array(places, float).reshape(-1, 2)


def _points(places: np.ndarray, plane: tuple[int, ...] = ()) -> list[Shape]:
    return [Shape("Point", [place[None]], plane) for place in places]


def _plane(time: int, depth: int, canvas: Canvas) -> tuple[int, ...]:
    """The place in the image's stack, whose axes are time, depth, or both in that order."""
    return {0: (), 1: (max(time, depth),)}.get(len(canvas.stacked), (time, depth))


def _box(corner: Any, opposite: Any) -> np.ndarray:
    left, top = corner
    right, bottom = opposite
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def _ellipse(centre: np.ndarray, radii: Any) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_SIDES, endpoint=False)
    return centre + np.column_stack([np.cos(angles), np.sin(angles)]) * radii


def _of_geojson(items: list[dict], path: Path, canvas: Canvas) -> list[Shape]:
    """In degrees by RFC 7946, or in the CRS that the file names; without a map, in pixels."""
    shapes = [shape for item in items for shape in _geometries(item, path, canvas)]
    parts = [part for shape in shapes for part in shape.parts]
    if not sum(map(len, parts)):
        return []
    places = np.vstack(parts)
    named = (items[0].get("crs") or {}).get("properties", {}).get("name")
    may_be_degrees = (np.abs(places) <= (360, 90)).all()
    crs = named or (LONGITUDE_LATITUDE if may_be_degrees else None)
    pixels = canvas.from_map(places, crs)
    if pixels is None and (named or look_like_degrees(places)):
        raise FileContentError(
            f"{path.name} is in degrees or other map coordinates, but the image has no place on "
            "a map."
        )
    if pixels is None:
        pixels = canvas.from_map(places)  # a world file gives coordinates, but no CRS
    if pixels is None:
        return shapes
    moved = iter(np.split(pixels[:, ::-1] + _CENTRE, np.cumsum([len(part) for part in parts])))
    return [replace(shape, parts=[next(moved) for _ in shape.parts]) for shape in shapes]


def _geometries(item: dict, path: Path, canvas: Canvas) -> Iterator[Shape]:
    kind = item["type"]
    if kind in ("FeatureCollection", "GeometryCollection", "Feature"):
        members = item.get("features") or item.get("geometries") or [item.get("geometry")]
        said = {key.lower(): value for key, value in (item.get("properties") or {}).items()}
        kind_of = said.get("classification")  # QuPath's
        name = said.get("name") or (kind_of.get("name") if isinstance(kind_of, dict) else None)
        for member in filter(None, members):
            yield from _called(name, _geometries(member, path, canvas))
        return
    stated = item.get("plane")  # QuPath's
    plane = _plane(stated.get("t", 0), stated.get("z", 0), canvas) if stated else ()
    single = str(kind).removeprefix("Multi")
    if single not in ("Polygon", "LineString", "Point"):
        raise FileContentError(
            f"{path.name} has the type {kind!r:.40}, which GeoJSON does not know."
        )
    for coordinates in item["coordinates"] if kind != single else [item["coordinates"]]:
        lines = {"Polygon": coordinates, "LineString": [coordinates], "Point": [[coordinates]]}
        yield Shape(single, [_places(line, path) for line in lines[single] if line], plane)


def _of_labelme(content: dict, path: Path, canvas: Canvas) -> list[Shape]:
    rows, columns = canvas.shape[-2:]
    stated = (int(content.get("imageHeight") or rows), int(content.get("imageWidth") or columns))
    if stated != (rows, columns):
        raise FileContentError(
            f"{path.name} was drawn on an image of {stated[0]} x {stated[1]}, but this one is "
            f"{rows} x {columns}."
        )
    listed = content["shapes"]
    return [shape for each in listed for shape in _called(each.get("label"), _labelled(each, path))]


def _labelled(entry: dict, path: Path) -> list[Shape]:
    kind = entry.get("shape_type") or "polygon"
    places = _places(entry["points"], path)
    if kind in ("point", "points"):
        return _points(places)
    if kind in ("line", "linestrip"):
        return [Shape("LineString", [places])]
    if kind == "circle":
        return [Shape("Polygon", [_ellipse(places[0], np.hypot(*np.ptp(places, axis=0)))])]
    if kind == "mask":
        return _traced(base64.b64decode(entry["mask"]), np.floor(places[0]))
    return [Shape("Polygon", [_box(*places) if len(places) == 2 else places])]


def _traced(png: bytes, corner: np.ndarray) -> list[Shape]:
    """The outlines of a small mask, whose first pixel lies at `corner`."""
    from PIL import Image
    from rasterio.features import shapes

    mask = np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]).convert("L")) > 0
    return [
        Shape("Polygon", [np.array(ring) + corner for ring in polygon["coordinates"]])
        for polygon, _ in shapes(mask.astype(np.uint8), mask)
    ]


def _rois_in(path: Path) -> list[Any]:
    """None in another kind of file: ENVI also has .roi files, and a shapefile comes zipped."""
    from roifile import ImagejRoi

    contents = []
    if path.suffix.lower() == ".roi":
        contents = [path.read_bytes()]
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            contents = [archive.read(name) for name in archive.namelist() if name.endswith(".roi")]
    return [ImagejRoi.frombytes(content) for content in contents if content.startswith(b"Iout")]


def _name_of(roi: Any) -> str:
    """It is empty for the digits by which ImageJ names a ROI itself."""
    return "" if re.fullmatch(r"[\d-]*", roi.name) else roi.name


def _of_roi(roi: Any, canvas: Canvas) -> list[Shape]:
    """ImageJ counts planes from 1, with 0 for all. Its points and lines lie on pixels' centres."""
    from roifile import ROI_TYPE

    plane: tuple[int, ...] = ()
    if roi.t_position or roi.z_position:
        plane = _plane(max(roi.t_position - 1, 0), max(roi.z_position - 1, 0), canvas)
    elif roi.position and len(canvas.stacked) == 1:
        plane = (roi.position - 1,)
    parts = [np.asarray(part, float) for part in roi.coordinates(multi=True)]
    if roi.roitype == ROI_TYPE.POINT:
        points = _points(parts[0] + _CENTRE, plane)
        if roi.counter_positions is None or plane or len(canvas.stacked) != 1:
            return points
        planes = [(int(at) - 1,) if at else () for at in roi.counter_positions]
        return [replace(point, plane=own) for point, own in zip(points, planes, strict=True)]
    if roi.roitype in (ROI_TYPE.LINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE, ROI_TYPE.ANGLE):
        return [Shape("LineString", [parts[0] + _CENTRE], plane)]
    if roi.roitype == ROI_TYPE.OVAL:  # roifile's outline has too few sides for a large one
        box = np.array([(roi.left, roi.top), (roi.right, roi.bottom)])
        parts = [_ellipse(box.mean(axis=0), np.ptp(box, axis=0) / 2)]
    return [Shape("Polygon", parts, plane)]
