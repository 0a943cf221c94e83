"""Zarr arrays and groups, version 2 or 3. A dataset of xarray's is described by xarray."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from levar.base.limits import MAX_BANDS
from levar.io.formats.on_disk import LazyArray, Selection, as_key
from levar.io.read.choices import Choices, FileContentError
from levar.io.read.registry import is_folder
from levar.labelled.units import nanometres_per
from levar.labelled.variable import Variable, inherited, marks_gaps


class ZarrSource:
    def __init__(self, path: Path, array: Any) -> None:
        if any(name.endswith("pickle") for name in _codec_names(array.metadata.to_dict())):
            raise FileContentError(f"{path.name} holds pickled data, which is never unpickled.")
        self.path = path
        self.array = array
        self.shape = array.shape
        self.dtype = array.dtype
        self.chunks = array.chunks

    def read(self, selection: Selection) -> np.ndarray:
        if not self.path.is_dir():  # Zarr would take the missing chunks for empty ones
            raise FileNotFoundError(f"{self.path} is no longer there.")
        return np.asarray(self.array.oindex[as_key(selection)] if selection else self.array[()])


def _codec_names(metadata: Any) -> Iterator[str]:
    """Version 2 names a codec by "id", and version 3 by "name". Those of a shard are nested."""
    if isinstance(metadata, dict):
        yield from (str(metadata[key]).lower() for key in ("id", "name") if key in metadata)
        metadata = [value for key, value in metadata.items() if key != "attributes"]
    if isinstance(metadata, list | tuple):
        for each in metadata:
            yield from _codec_names(each)


def variables(path: Path, choices: Choices) -> list[Variable]:
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array) and _axis_names(node) and not is_folder(path.parent):
        # One array of a dataset, whose coordinates lie beside it.
        found = list(_walk(zarr.open(path.parent, mode="r"), path.parent, {}))
        if any(each.name == path.name for each in found):
            beside = [v for v in found if v.array.ndim < 2 or v.role in ("row", "col")]
            return [v for v in found if v.name == path.name or v in beside]
    return list(_walk(node, path, {}))


def _walk(node: Any, path: Path, shared: dict[str, Any]) -> Iterator[Variable]:
    if isinstance(node, zarr.Array):
        stored = LazyArray(ZarrSource(path, node))
        attributes = {**shared, **node.attrs}
        if node.dtype.kind in "biufc" and node.size:
            if marks_gaps(node.fill_value):
                attributes.setdefault("_FillValue", node.fill_value)
            yield Variable(node.path, stored, attributes, _axis_names(node) or ())
        elif node.dtype.kind in "OUT" and node.ndim == 1 and node.size <= MAX_BANDS:
            yield Variable(node.path, np.array([str(name) for name in node[:]]))
        elif not node.ndim:  # it may hold the CRS
            yield Variable(node.path, np.array(""), attributes)
        return
    attributes = shared | inherited(node.attrs)
    members = dict(sorted(node.members(), key=lambda pair: pair[0]))
    if pyramids := node.attrs.get("ome", node.attrs).get("multiscales"):
        levels = [dataset["path"] for dataset in pyramids[0]["datasets"]]
        yield _finest(node, pyramids[0], path, attributes)
        members = {n: m for n, m in members.items() if n not in {p.split("/")[0] for p in levels}}
    found = [each for member in members.values() for each in _walk(member, path, attributes)]
    arrays = [member for member in members.values() if isinstance(member, zarr.Array)]
    if arrays and not pyramids and all(_axis_names(array) is not None for array in arrays):
        import xarray

        how = {"decode_cf": False, "consolidated": False, "chunks": None}
        dataset = xarray.open_zarr(path, group=node.path or None, **how)
        for each in (each for each in found if each.name.rpartition("/")[0] == node.path):
            own = dataset.variables[each.name.rpartition("/")[2]].attrs
            each.attributes = {**attributes, **own}
    yield from found


def _axis_names(array: Any) -> tuple[str, ...] | None:
    names = array.attrs.get("_ARRAY_DIMENSIONS", getattr(array.metadata, "dimension_names", None))
    if names is None and not array.shape and array.metadata.zarr_format == 3:
        return ()
    return None if names is None or None in names else tuple(names)


def _finest(group: Any, pyramid: dict[str, Any], path: Path, attributes: dict) -> Variable:
    """The first level of an OME pyramid, with its pixel size."""
    level = pyramid["datasets"][0]
    array = group[level["path"]]
    axes = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    steps = [s for part in (level, pyramid) for s in part.get("coordinateTransformations", ())]
    scales = [step["scale"][-2:] for step in steps if "scale" in step]
    attributes = {**attributes, **array.attrs}
    if scales and (unit := nanometres_per(axes[-1].get("unit"))):
        attributes["element_size_um"] = np.prod(scales, axis=0) * unit / 1e3
    channels = group.attrs.get("ome", group.attrs).get("omero", {}).get("channels", ())
    attributes["band_names"] = [channel.get("label") for channel in channels]
    names = tuple(axis["name"] for axis in axes[-array.ndim :])
    return Variable(group.path or array.path, LazyArray(ZarrSource(path, array)), attributes, names)
