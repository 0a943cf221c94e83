"""The scenes in a folder, and the truth files that go with them."""

import re
from collections import defaultdict
from pathlib import Path

from levar.io.formats.envi_files import data_files
from levar.io.read.registry import SUFFIXES, is_zarr, scene_name

_TRUTH = r"gt|truth|ground[ _.-]?truth"
_TRUTH_NAMES = (rf"(.+?)[ _.-]*(?:{_TRUTH})", r"(.+?)[ _.-]+labels?", rf"(?:{_TRUTH})[ _.-]+(.+)")
_TRUTH_FOLDERS = rf"{_TRUTH}|labels"
# A mask may be a region or an earlier result: it is no scene, but neither is it taken as truth.
_COMPANION_NAMES = (*_TRUTH_NAMES, r"(.+?)[ _.-]+(?:mask|score|overview|region|truth)")


def list_scenes(folder: str | Path) -> list[Path]:
    """One path for each scene in `folder`, by name. Subfolders are not searched.

    An ENVI pair is listed by its header. The truth, mask and results of a listed scene are not.
    """
    files = _readable(Path(folder).expanduser())
    names = {scene_name(path).lower() for path in files}
    return [path for path in files if not names & _owners(path, _COMPANION_NAMES)]


def truth_beside(path: str | Path) -> Path | None:
    """The one file named as the truth of `path`: a_gt.png, aGt.bmp or truth/a.png for a.hdr."""
    path = Path(path).expanduser()
    name = scene_name(path).lower()
    if not path.parent.is_dir():
        return None
    found = [file for file in _readable(path.parent, name) if name in _owners(file, _TRUTH_NAMES)]
    for folder in path.parent.iterdir():
        if re.fullmatch(_TRUTH_FOLDERS, folder.name, re.I) and folder.is_dir():
            found += [
                file
                for file in _readable(folder, name)
                if name in {scene_name(file).lower(), *_owners(file, _COMPANION_NAMES)}
            ]
    return found[0] if len(found) == 1 else None


def _owners(path: Path, patterns: tuple[str, ...]) -> set[str]:
    """The names of the scenes that `path` would belong to."""
    matches = (re.fullmatch(pattern, scene_name(path).lower()) for pattern in patterns)
    return {match[1] for match in matches if match}


def _readable(folder: Path, containing: str = "") -> list[Path]:
    entries = [
        path
        for path in folder.iterdir()
        if containing in path.name.lower() and not path.name.startswith(".")
    ]
    found = {
        path
        for path in entries
        # Without a header, .dat could be anything; other raw files are listed, to fail by name.
        if (is_zarr(path) if path.is_dir() else path.suffix.lower() in set(SUFFIXES) - {".dat"})
    }
    by_stem = defaultdict(set)
    for path in entries:
        by_stem[path.name].add(path)
        by_stem[path.stem].add(path)
    for header in [path for path in found if path.suffix.lower() == ".hdr"]:
        kin = by_stem[header.stem]
        data = data_files(header, kin)
        if len(data) == 1:
            found -= set(data)
        elif data or any(path.suffix.lower() in (".tif", ".tiff") for path in kin):
            found = (found - {header}) | set(data)
    return sorted(found, key=lambda path: (path.name.lower(), path.name))
