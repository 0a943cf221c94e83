"""Which module reads which file, and which files belong together."""

import os
import re
import unicodedata
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from types import ModuleType

from levar.io.read.choices import FileContentError

# A module has either read(path, choices) -> Scene or, where a file holds named arrays,
# variables(path, choices). It is imported only for its own files.
_MODULES = {
    "matlab": (".mat",),
    "envi": (".hdr", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip"),
    "tiff": (".tif", ".tiff", ".btf"),
    "raster": (".jp2", ".j2k", ".vrt"),
    "picture": (
        *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".dib", ".gif", ".webp"),
        *(".heic", ".heif", ".avif", ".ppm", ".pgm", ".pbm", ".pnm", ".tga", ".psd", ".qoi"),
        *(".pcx", ".sgi", ".ras"),
    ),
    "npy": (".npy", ".npz"),
    "netcdf": (".h5", ".hdf5", ".he5", ".hdf", ".nc", ".nc4"),  # their bytes tell them apart
    "zarr_store": (".zarr",),
}
_FORMATS = {suffix: name for name, suffixes in _MODULES.items() for suffix in suffixes}
SUFFIXES = tuple(_FORMATS)
OUTLINE_SUFFIXES = (".geojson", ".json", ".roi", ".zip")  # of truth or regions that were drawn

_WORLD_FILES = (
    *(".wld", ".tfw", ".tifw", ".pgw", ".pngw"),
    *(".jgw", ".jpgw", ".jpegw", ".bpw", ".bmpw", ".gfw", ".j2w"),
)
# What programs keep beside an image, under its name.
SIDECARS = (*_WORLD_FILES, ".blw", ".bqw", ".hdr", ".xml", ".aux", ".prj", ".ovr", ".msk", ".rrd")
_NOT_DATA = {
    *SIDECARS,
    *(".sta", ".stx", ".enp", ".clr", ".roi", ".qml", ".kml", ".lcf", ".times", ".md5"),
    *(".txt", ".log", ".csv", ".json", ".toml", ".md", ".pdf", ".bak", ".zip", ".geojson"),
    *(suffix for suffix, name in _FORMATS.items() if name != "envi"),
}
_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")
_PRODUCT_METADATA = r"(?i)MTD_MSIL\w+\.xml|manifest\.safe|.+_MTL\.(txt|xml|json)"
_REFERENCE = r"(whitedark|white|dark)[ _.-]?ref(?:erence)?"


def folded(name: str) -> str:
    """A name as it is compared: in any letter case, and however its accents are encoded.

    macOS stores an accent apart from its letter, and a copy from there keeps it so.
    """
    return unicodedata.normalize("NFC", name).lower()


class Siblings:
    """The files of a folder, listed once and then found by their `folded` names."""

    def __init__(self, folder: Path, containing: str = "") -> None:
        self.all_names: list[str] = []
        containing = folded(containing)
        try:
            self.all_names = os.listdir(folder)  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            pass
        except PermissionError:
            if not containing:  # one file may be readable in a folder that cannot be listed
                raise
        names = sorted(name for name in self.all_names if containing in folded(name))
        self.paths = [folder / name for name in names]
        self._by_stem = defaultdict(list)
        for path in self.paths:
            for stem in {folded(path.name), folded(path.stem)}:
                self._by_stem[stem].append(path)

    @classmethod
    def of(cls, path: Path) -> "Siblings":
        return cls(path.parent, path.stem)

    def named(self, stem: str, suffixes: tuple[str, ...]) -> list[Path]:
        found = self._by_stem.get(folded(stem), [])
        return [path for path in found if path.suffix.lower() in suffixes]

    def header_of(self, data: Path) -> Path | None:
        """The header of "cube.img": "cube.img.hdr", or else "cube.hdr"."""
        for stem in (data.name, data.stem):
            if headers := self.named(stem, (".hdr",)):
                return min(headers, key=lambda header: header.stem != stem)
        return None

    def data_files(self, header: Path) -> list[Path]:
        """The raw files that `header` may describe."""
        return [
            path
            for path in self._by_stem.get(folded(header.stem), [])
            if path.suffix.lower() not in _NOT_DATA and path.is_file()
            if (own := self.header_of(path)) and own.samefile(header)
        ]

    def with_partner(self, path: Path) -> list[Path]:
        """An ENVI header with its data; any other file alone."""
        if path.suffix.lower() == ".hdr":
            return [path, *self.data_files(path)]
        header = None if path.suffix.lower() in _NOT_DATA else self.header_of(path)
        return [header, path] if header else [path]


def located(path: str | os.PathLike[str]) -> Path:
    """The absolute path of something that exists. A file of metadata stands for its data."""
    found = _as_stored(Path(path).expanduser().absolute())
    if not found.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if found.suffix.lower() == ".hdr":
        siblings = Siblings.of(found)
        if not siblings.data_files(found):
            return next(iter(siblings.named(found.stem, _MODULES["tiff"])), found)
    is_metadata = found.name in _ZARR_MARKERS or re.fullmatch(_PRODUCT_METADATA, found.name)
    return found.parent if is_metadata else found


def _as_stored(path: Path) -> Path:
    """The path with its accents encoded as on the disk, which may not be as they were typed."""
    if path.exists() or path == path.parent:
        return path
    parent = _as_stored(path.parent)
    spellings = (parent / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next(filter(Path.exists, spellings), path)


def has_map_sidecar(path: Path) -> bool:
    """Whether a world file, or GDAL's own, lies beside an image."""
    suffixes = (*_WORLD_FILES, *map(str.upper, _WORLD_FILES))
    return any(map(Path.exists, [Path(f"{path}.aux.xml"), *map(path.with_suffix, suffixes)]))


def is_folder(path: Path) -> bool:
    """Whether this is a folder of files, and no Zarr store."""
    return path.is_dir() and not any((path / marker).is_file() for marker in _ZARR_MARKERS)


def format_of(path: Path) -> str | None:
    """The name of the module that reads `path`, if there is one."""
    if path.is_dir():
        return None if is_folder(path) else "zarr_store"
    if (suffix := path.suffix.lower()) in _FORMATS or suffix in _NOT_DATA:
        return _FORMATS.get(suffix)
    return "envi" if Siblings.of(path).header_of(path) else None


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
    name = path.stem if path.suffix.lower() in _FORMATS else path.name
    return name.removesuffix(".ome")


def reference_role(path: Path) -> tuple[str, str] | None:
    """("white", "scan") for WHITEREF_scan.hdr or scan_white_ref.hdr; None for any other file."""
    name = folded(scene_name(path))
    if match := re.fullmatch(rf"{_REFERENCE}(?:[ _.-]+(.*))?", name):
        return match[1], match[2] or ""
    match = re.fullmatch(rf"(.+?)[ _.-]+{_REFERENCE}", name)
    return (match[2], match[1]) if match else None


def is_reference(path: Path) -> bool:
    return reference_role(path) is not None
