"""What each file of a folder is: a scene, a band, a truth, a reference, or none of these."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import ParseError

from levar.io.formats import linked
from levar.io.read import names
from levar.io.read.groups import Group, TiffHeader, captures, products, tiff_header
from levar.io.read.registry import (
    OUTLINE_SUFFIXES,
    SIDECARS,
    SUFFIXES,
    Siblings,
    folded,
    is_folder,
    reference_role,
    scene_name,
)
from levar.io.read.satellites import image_folders

# The layers of quality, clouds and previews that satellites' archives put beside the bands.
_NOT_A_BAND = r"(.*[ _.-])?(qa|scl|aot|wvp|tci|pvi|fmask|clouds?|thumb\w*)([ _.-].*)?"
_DRAWN = (".csv", *OUTLINE_SUFFIXES)


class Listing(Siblings):
    """A folder, read once. With `containing`, only the names that hold this text count."""

    def __init__(self, folder: Path, containing: str = "") -> None:
        super().__init__(folder, containing)
        self.folder = folder
        self._containing = containing
        self._headers: dict[Path, TiffHeader] = {}
        self.paths = [path for path in self.paths if not path.name.startswith(".")]

    @cached_property
    def readable(self) -> list[Path]:
        """One path for each image: an ENVI pair is listed by its header."""
        # Without a header, .dat could be anything; other raw files are listed, to fail by name.
        known = set(SUFFIXES) - {".dat"}
        found = {
            path
            for path in self.paths
            if (not is_folder(path) if path.is_dir() else path.suffix.lower() in known)
        }
        for header in [path for path in found if path.suffix.lower() == ".hdr"]:
            data = self.data_files(header)
            if len(data) == 1:
                found.discard(data[0])
            elif data or self.named(header.stem, (".tif", ".tiff")):
                found.remove(header)
                found.update(data)
        return sorted(found, key=lambda path: (path.name.lower(), path.name))

    @cached_property
    def images(self) -> list[Path]:
        """Those that are neither references, nor the truth, mask or result of another."""
        return [path for path in self.readable if not self._why_no_image(path)]

    @cached_property
    def scenes(self) -> list[Path]:
        """The images, each counted once: a VRT stands for its sources, and OME's first file for
        the rest of its series."""
        found = []
        met = set(self._vrt_of)
        for path in self.images:
            if path not in met:
                found.append(path)
                met.update(self.parts_of(path))
        return found

    @cached_property
    def groups(self) -> list[Group]:
        """The satellite products and the drone's captures."""
        inner = [path for folder in image_folders(self.folder) for path in Listing(folder).images]
        headers = ((path, self._header(path)) for path in self.images)
        return products(self.images + inner) + captures(headers)

    def parts_of(self, path: Path) -> list[Path]:
        """The files of one image: an ENVI pair, or all those of an OME-TIFF's series."""
        with suppress(ParseError):
            if xml := self._header(path).ome_xml:
                series = (files for _, files in linked.ome_images(xml, path) if path in files)
                others = {file for files in series for file in files if file.is_file()}
                return self.with_partner(path) + sorted(others - {path})
        return self.with_partner(path)

    def skipped(self) -> dict[Path, str]:
        """The reason for each entry that is neither a scene nor a part of one."""
        reasons = {path: self._why_no_image(path) for path in self.readable}
        reasons |= {path: f"read through {vrt.name}" for path, vrt in self._vrt_of.items()}
        parts = {part for path in self.readable for part in self.with_partner(path)}
        for path in (path for path in self.paths if path not in parts):
            owner = path.stem.removesuffix(".aux")
            if path.is_dir():
                if path.name.lower() not in names.TRUTH_FOLDERS:
                    reasons[path] = "a folder, which is not searched"
            elif not (path.suffix.lower() in SIDECARS and self.named(owner, SUFFIXES)):
                reasons[path] = "not a known kind of image"
        return {path: reason for path, reason in reasons.items() if reason}

    def truths_of(self, name: str) -> list[Path]:
        """The maps, or else the tables of points and the outlines."""
        found = self._truths.get(folded(name), [])
        return [path for path in found if path.suffix.lower() not in _DRAWN] or found

    def references_of(self, name: str) -> dict[str, Path]:
        """Such as {"white": WHITEREF_scan.hdr} for "scan"."""
        return self._references.get(folded(name), {})

    def named_like(self, name: str, kind: str) -> list[Path]:
        """The files such as a.png or a_mask.png that may be the "truth" or "region" of "a"."""
        return self._by_owner[kind].get(folded(name), [])

    def _header(self, path: Path) -> TiffHeader:
        if path not in self._headers:
            self._headers[path] = tiff_header(path)
        return self._headers[path]

    @cached_property
    def _vrt_of(self) -> dict[Path, Path]:
        """For each image that a VRT in the folder draws on, that VRT."""
        sources = {file.resolve(): vrt for vrt in self.images for file in sources_of(vrt)}
        return {
            path: sources[part.resolve()]
            for path in (self.images if sources else ())
            for part in self.with_partner(path)
            if part.resolve() in sources
        }

    def _why_no_image(self, path: Path) -> str | None:
        if role := reference_role(path):
            return f"a {role[0].replace('whitedark', 'dark')} reference"
        if owners := self._names & names.owners(_plain_name(path), names.COMPANIONS):
            return f"named as a truth, mask or result of {min(owners)}"
        return "an EnMAP quality layer" if re.match("ENMAP.*-QL_", path.name) else None

    @cached_property
    def _names(self) -> set[str]:
        return {folded(scene_name(path)) for path in self.readable}

    @cached_property
    def _maps(self) -> list[Path]:
        return self.readable + [path for path in self.paths if path.suffix.lower() in _DRAWN]

    @cached_property
    def _by_owner(self) -> dict[str, dict[str, list[Path]]]:
        areas = [path for path in self._maps if path.suffix.lower() != ".csv"]
        return {
            kind: _grouped(
                (owner, path)
                for path in paths
                for owner in {_plain_name(path), *names.owners(_plain_name(path), (kind, "mask"))}
            )
            for kind, paths in (("truth", self._maps), ("region", areas))
        }

    @cached_property
    def _truths(self) -> dict[str, list[Path]]:
        pairs = [
            (owner, path)
            for path in self._maps
            for owner in names.owners(_plain_name(path), ("truth",))
        ]
        for entry in self.all_names:
            if entry.lower() in names.TRUTH_FOLDERS:
                inner = Listing(self.folder / entry, self._containing)._by_owner["truth"]
                pairs += [(owner, path) for owner, paths in inner.items() for path in paths]
        return _grouped(pairs)

    @cached_property
    def _references(self) -> dict[str, dict[str, Path]]:
        found: dict[str, dict[str, Path]] = defaultdict(dict)
        for path in self.readable:
            if role := reference_role(path):
                known = found[role[1]].get(role[0])
                if known is None or known.suffix.lower() in (".png", ".jpg"):  # only a preview
                    found[role[1]][role[0]] = path
        return found


def list_scenes(folder: str | Path) -> list[Path]:
    """One path for each scene in `folder`, by name. Subfolders are not searched."""
    return Listing(Path(folder).expanduser()).scenes


def band_files(folder: Path) -> list[Path]:
    """The files of `folder` that may be the bands of one cube, in natural order."""
    return naturally(filter(_may_be_a_band, Listing(folder).images))


def groups_among(paths: list[Path]) -> list[Group]:
    return products(paths) + captures((path, tiff_header(path)) for path in paths)


def sources_of(path: Path) -> list[Path]:
    """The files that a VRT draws on. None for any other file, or for a VRT that will fail."""
    with suppress(ValueError, OSError, ParseError):
        return linked.vrt_sources(path) if path.suffix.lower() == ".vrt" else []
    return []


def _may_be_a_band(path: Path) -> bool:
    name = _plain_name(path)
    as_companion = f"a_{name}"  # so that gt.png counts, as a_gt.png does
    is_layer = names.owners(as_companion, names.COMPANIONS) or re.fullmatch(_NOT_A_BAND, name)
    return not is_layer and not sources_of(path)


def naturally(paths: Iterable[Path]) -> list[Path]:
    """Sorted as people count: b2 before b10."""

    def key(path: Path) -> list[int | str]:
        parts = re.split(r"(\d+)", str(path.with_name(scene_name(path))).lower())
        return [int(part) if at % 2 else part for at, part in enumerate(parts)]

    return sorted(paths, key=key)


def truths_beside(*paths: Path) -> list[Path]:
    """The files named as the truth of a scene: a_gt.png, aGt.bmp or truth/a.png for a.hdr.

    Several `paths` are its bands, and have a name only if they are a product or a capture.
    """
    first = paths[0]
    if len(paths) > 1:
        groups = groups_among(list(paths))
        if len(groups) != 1:
            return []
        return Listing(first.parent, groups[0].name).truths_of(groups[0].name)
    name = scene_name(first)
    found = Listing(first.parent, name).truths_of(name)
    if is_folder(first):
        inside = Listing(first)
        sole = [group.name for group in inside.groups if len(inside.groups) == 1]
        found = found + [path for each in {name, *sole} for path in inside.truths_of(each)]
    return found


def _plain_name(path: Path) -> str:
    return folded(path.stem if path.suffix.lower() in _DRAWN else scene_name(path))


def _grouped(pairs: Iterable[tuple[str, Path]]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for name, path in pairs:
        groups[name].append(path)
    return groups
