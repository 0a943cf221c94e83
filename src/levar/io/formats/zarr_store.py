"""Zarr arrays and groups, version 2 or 3, OME-Zarr and xarray's among them."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from levar.io.formats.on_disk import LazyArray, Selection, as_key
from levar.io.read.choices import Choices, FileContentError
from levar.io.read.variable import Variable


class ZarrSource:
    def __init__(self, path: Path, array: Any) -> None:
        codecs = (array.filters, array.compressors, array.metadata.to_dict().get("codecs"))
        if "pickle" in repr(codecs).lower():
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


def variables(path: Path, choices: Choices) -> list[Variable]:
    return list(_walk(zarr.open(path, mode="r"), path, {}))


def _walk(node: Any, path: Path, inherited: dict[str, Any]) -> Iterator[Variable]:
    attributes = {**inherited, **node.attrs}
    if isinstance(node, zarr.Array):
        if node.dtype.kind in "biufc" and node.size:
            names = attributes.get("_ARRAY_DIMENSIONS")
            names = names or getattr(node.metadata, "dimension_names", None) or ()
            yield _variable(node.path, node, path, attributes, [name or "" for name in names])
        return
    levels = []
    if pyramids := node.attrs.get("ome", node.attrs).get("multiscales"):
        levels = [dataset["path"] for dataset in pyramids[0]["datasets"]]
        axes = pyramids[0].get("axes", "tczyx")
        names = [axis["name"] if isinstance(axis, dict) else axis for axis in axes]
        finest = node[levels[0]]
        yield _variable(node.path or finest.path, finest, path, attributes, names[-finest.ndim :])
    for name, member in sorted(node.members(), key=lambda pair: pair[0]):
        if name not in {level.split("/")[0] for level in levels}:
            yield from _walk(member, path, attributes)


def _variable(
    name: str, array: Any, path: Path, attributes: dict[str, Any], axis_names: list[str]
) -> Variable:
    attributes = {**attributes, **array.attrs}
    # xarray's two ways of recording a no-data value.
    if isinstance(fill := attributes.get("_FillValue"), str):
        attributes["_FillValue"] = np.frombuffer(base64.b64decode(fill), "<f8")
    elif "_ARRAY_DIMENSIONS" in attributes and array.fill_value:
        attributes.setdefault("_FillValue", array.fill_value)
    return Variable(name, LazyArray(ZarrSource(path, array)), attributes, tuple(axis_names))
