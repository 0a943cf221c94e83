"""NumPy's .npy and .npz files. Nothing is unpickled."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from levar.io.formats.on_disk import LazyArray, RawSource
from levar.io.read.choices import Choices, FileContentError
from levar.labelled.variable import Variable


def variables(path: Path, choices: Choices) -> list[Variable]:
    if path.suffix.lower() == ".npz":
        return _archived(path)
    with path.open("rb") as file:
        shape, by_column, dtype = _header(file)
        offset = file.tell()
    if dtype.kind not in "biufc":
        held = "Python objects, which are never unpickled" if dtype.hasobject else f"{dtype} values"
        raise FileContentError(f"{path.name} holds {held}. Save an array of real numbers.")
    if not shape or min(shape) < 1:
        raise FileContentError(f"{path.name} holds an array of shape {shape}, which is no image.")
    step = -1 if by_column else 1
    source = RawSource(path, offset, shape[::step], dtype)
    return [Variable("", LazyArray(source, range(len(shape))[::step]))]


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the values are stored by column, and their type."""
    if npy_format.read_magic(file) == (1, 0):
        return npy_format.read_array_header_1_0(file)
    return npy_format.read_array_header_2_0(file)


def _archived(path: Path) -> list[Variable]:
    found = []
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as file:
                shape, _, dtype = _header(file)
                if dtype.kind in "biufc" and 0 not in shape:
                    file.seek(0)
                    found.append(Variable(name.removesuffix(".npy"), npy_format.read_array(file)))
    return found
