"""NumPy's .npy and .npz files. Nothing is unpickled."""

from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from levar.io.formats.on_disk import LazyArray, RawSource
from levar.io.read.choices import Choices, FileContentError
from levar.labelled.variable import Variable


def variables(path: Path, choices: Choices) -> list[Variable]:
    if path.suffix.lower() == ".npz":
        return _archived(path)
    with path.open("rb") as file:
        old = npy_format.read_magic(file) == (1, 0)
        header = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
        shape, by_column, dtype = header(file)
        offset = file.tell()
    if dtype.kind not in "biufc":
        held = "Python objects, which are never unpickled" if dtype.hasobject else f"{dtype} values"
        raise FileContentError(f"{path.name} holds {held}. Save an array of real numbers.")
    if not shape or min(shape) < 1:
        raise FileContentError(f"{path.name} holds an array of shape {shape}, which is no image.")
    step = -1 if by_column else 1
    source = RawSource(path, offset, shape[::step], dtype)
    return [Variable("", LazyArray(source, range(len(shape))[::step]))]


def _archived(path: Path) -> list[Variable]:
    found = []
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        for name in archive.files:
            try:
                array = np.asarray(archive[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                continue
            if array.dtype.kind in "biufc" and array.size:
                found.append(Variable(name, array))
    return found
