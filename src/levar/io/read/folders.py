"""What each file of a folder is: a scene, a band, a truth, a reference, or none of these."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from levar.io.read import names
from levar.io.read.registry import (
    SIDECARS,
    SUFFIXES,
    Siblings,
    is_folder,
    reference_role,
    scene_name,
)

_NOT_A_BAND = r"(.*[ _.-])?(qa([ _.-].*)?|thumb\w*)"  # a quality layer or a preview


class Listing(Siblings):
    """A folder, read once. With `containing`, only the names that hold this text count."""

    def __init__(self, folder: Path, containing: str = "") -> None:
        super().__init__(folder, containing)
        self.folder, self._containing = folder, containing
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
    def scenes(self) -> list[Path]:
        return [path for path in self.readable if not self._why_no_scene(path)]

    def skipped(self) -> dict[Path, str]:
        """The reason for each entry that is neither a scene nor a part of one."""
        reasons = {path: self._why_no_scene(path) for path in self.readable}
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
        """The maps, or else the tables of points."""
        found = self._truths.get(name.lower(), [])
        return [path for path in found if path.suffix.lower() != ".csv"] or found

    def references_of(self, name: str) -> dict[str, Path]:
        """Such as {"white": WHITEREF_scan.hdr} for "scan"."""
        return self._references.get(name.lower(), {})

    def named_like(self, name: str, kind: str) -> list[Path]:
        """The files such as a.png or a_mask.png that may be the "truth" or "region" of "a"."""
        return self._by_owner[kind].get(name.lower(), [])

    def _why_no_scene(self, path: Path) -> str | None:
        if role := reference_role(path):
            return f"a {role[0].replace('whitedark', 'dark')} reference"
        if owners := self._names & names.owners(_plain_name(path), names.COMPANIONS):
            return f"named as a truth, mask or result of {min(owners)}"
        return "an EnMAP quality layer" if re.match("ENMAP.*-QL_", path.name) else None

    @cached_property
    def _names(self) -> set[str]:
        return {scene_name(path).lower() for path in self.readable}

    @cached_property
    def _maps(self) -> list[Path]:
        return self.readable + [path for path in self.paths if path.suffix.lower() == ".csv"]

    @cached_property
    def _by_owner(self) -> dict[str, dict[str, list[Path]]]:
        return {
            kind: _grouped(
                (owner, path)
                for path in paths
                for owner in {_plain_name(path), *names.owners(_plain_name(path), (kind, "mask"))}
            )
            for kind, paths in (("truth", self._maps), ("region", self.readable))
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
    return naturally(filter(_may_be_a_band, list_scenes(folder)))


def _may_be_a_band(path: Path) -> bool:
    name = _plain_name(path)
    as_companion = f"a_{name}"  # so that gt.png counts, as a_gt.png does
    return not (names.owners(as_companion, names.COMPANIONS) or re.fullmatch(_NOT_A_BAND, name))


def naturally(paths: Iterable[Path]) -> list[Path]:
    """Sorted as people count: b2 before b10."""

    def key(path: Path) -> list[int | str]:
        parts = re.split(r"(\d+)", str(path.with_name(scene_name(path))).lower())
        return [int(part) if at % 2 else part for at, part in enumerate(parts)]

    return sorted(paths, key=key)


def truths_beside(path: Path) -> list[Path]:
    """The files named as the truth of `path`: a_gt.png, aGt.bmp or truth/a.png for a.hdr."""
    name = scene_name(path)
    inside = Listing(path).truths_of(name) if is_folder(path) else []
    return Listing(path.parent, name).truths_of(name) + inside


def _plain_name(path: Path) -> str:
    return scene_name(path).lower().removesuffix(".csv")


def _grouped(pairs: Iterable[tuple[str, Path]]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for name, path in pairs:
        groups[name].append(path)
    return groups
