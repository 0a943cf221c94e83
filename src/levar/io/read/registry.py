"""Which module reads which file."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from levar.io.formats.envi_files import DATA_SUFFIXES, data_files, header_of, may_be_data
from levar.io.read.choices import FileContentError

# A module has either read(path, choices) -> Scene or, where a file holds named arrays,
# variables(path, choices). It is imported only for its own files.
_MODULES = {
    "matlab": (".mat",),
    "envi": (".hdr", *DATA_SUFFIXES),
    "tiff": (".tif", ".tiff", ".btf"),
    "picture": (".png", ".jpg", ".jpeg", ".bmp"),
    "npy": (".npy", ".npz"),
    "hdf5": (".h5", ".hdf5", ".he5", ".hdf", ".nc"),
    "zarr_store": (".zarr",),
}
_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")

SUFFIXES = tuple(suffix for suffixes in _MODULES.values() for suffix in suffixes)


def located(path: str | Path) -> Path:
    """The absolute path of something that exists. A file of metadata stands for its data."""
    found = Path(path).expanduser().absolute()
    if not found.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if found.suffix.lower() == ".hdr":
        tiffs = [found.with_name(found.stem + suffix) for suffix in ("", ".tif", ".tiff")]
        tiffs = [tiff for tiff in tiffs if tiff.suffix in _MODULES["tiff"] and tiff.is_file()]
        if tiffs and not data_files(found, found.parent.iterdir()):
            return tiffs[0]
    return found.parent if found.name in _ZARR_MARKERS else found


def is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in _ZARR_MARKERS)


def format_of(path: Path) -> str | None:
    """The name of the module that reads `path`, if there is one."""
    if path.is_dir():
        return "zarr_store" if is_zarr(path) else None
    for name, suffixes in _MODULES.items():
        if path.suffix.lower() in suffixes:
            return name
    return "envi" if may_be_data(path) and header_of(path) else None


def reader_for(path: Path) -> ModuleType:
    name = format_of(path)
    if name is None and path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, and no Zarr store. Choose a file in it.")
    if name is None:
        raise FileContentError(
            f"{path.name} is not of a known kind ({', '.join(SUFFIXES)}), nor the "
            "data file of an ENVI header."
        )
    if path.is_file() and not path.stat().st_size and name != "envi":
        raise FileContentError(f"{path.name} is empty: it holds 0 bytes.")
    return import_module(f"levar.io.formats.{name}")


def scene_name(path: Path) -> str:
    """The name without suffixes: "cube" for cube.img.hdr, but "day 1.2" for "day 1.2"."""
    if path.suffix.lower() == ".hdr":
        path = path.with_suffix("")
    name = path.stem if path.suffix.lower() in SUFFIXES else path.name
    return name.removesuffix(".ome")
