"""Which header belongs to which data file."""

from collections.abc import Iterable
from pathlib import Path

DATA_SUFFIXES = (".img", ".dat", ".raw", ".bsq", ".bil", ".bip")

# What programs leave beside a cube under the same name.
_NOT_DATA = {
    *(".hdr", ".sta", ".stx", ".enp", ".ovr", ".aux", ".xml", ".prj", ".clr", ".roi", ".rrd"),
    *(".txt", ".log", ".csv", ".json", ".toml", ".md", ".pdf", ".bak", ".zip", ".md5", ".times"),
    *(".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".mat", ".npy", ".npz", ".h5", ".nc"),
    *(".blw", ".bpw", ".bqw", ".wld", ".tfw", ".pgw", ".jgw", ".qml", ".kml", ".hdf5", ".lcf"),
}


def header_of(data: Path) -> Path | None:
    """The header of "cube.img": "cube.img.hdr", or else "cube.hdr"."""
    for stem in (data.name, data.stem):
        for suffix in (".hdr", ".HDR", ".Hdr"):
            if (header := data.with_name(stem + suffix)).is_file():
                return header
    return None


def may_be_data(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_DATA


def data_files(header: Path, siblings: Iterable[Path]) -> list[Path]:
    """Those of `siblings` that `header` may describe."""
    stem = header.stem
    return sorted(
        path
        for path in siblings
        if stem in (path.name, path.stem)
        and may_be_data(path)
        and path.is_file()
        and (own := header_of(path)) is not None
        and own.samefile(header)
    )
