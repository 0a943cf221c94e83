"""The names of a result's files, and the record that ties them together."""

import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import levar
from levar.io.read.folders import Listing
from levar.io.write.maps import FORMATS
from levar.recipe.settings import Recipe

VERSION = 2
RECORD = "_work.json"

# What follows a result's name in each file that it may have.
ENDINGS = (
    *(
        f"_{kind}{suffix}"
        for kind in ("score", "mask", "region", "lonlat")
        for suffixes in FORMATS.values()
        for suffix in suffixes
    ),
    "_objects.csv",
    "_objects.geojson",
    "_roc.csv",
    "_overview.png",
    "_recipe.toml",
    RECORD,
)

_READ_WHOLE_BYTES = 64 * 2**20
_SAMPLES, _SAMPLE_BYTES = 64, 2**15


@dataclass(frozen=True, kw_only=True)
class Record:
    """What `NAME_work.json` holds: all that reopening, resuming and a summary need."""

    made_by: str | None = None  # the version of levar
    source: str | None  # the input's path
    parts: list[str] | None = None  # or those of its bands, which were named one by one
    image: str | None = None  # the input's likeness
    origin: str | None  # the fingerprint of the input, truth and region files; batches only
    files: dict[str, str]  # {ending: fingerprint}
    shape: list[int]
    foreign: bool = False
    recipe: dict[str, Any]  # a copy, since the recipe file is there to be edited
    batch_recipe: dict[str, Any] | None = None  # that of its folder, before a person tuned it
    default_threshold: float
    pixel_size: float | None = None
    notes: list[str] | None = None  # the detection's
    spots: dict[str, list[Any]] | None = None  # the columns of `Detection.spots`
    figures: dict[str, Any]  # the result's row in a summary
    planes: list[dict[str, Any]] | None = None  # the same for each plane of a stack
    georeference: dict[str, Any] | None
    review: dict[str, Any] | None
    truth: str | list[list[float]] | None  # a packed map, or points
    by_hand: bool = False  # the region and the truth may be in no other file
    preview: dict[str, Any] | None = None  # its pictures in a report

    def save(self, path: Path) -> None:
        entries = {"version": VERSION, **vars(self)}.items()
        lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries)
        path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Record":
        try:
            entries = json.loads(path.read_bytes())
            version = entries.pop("version")
            if version in (1, VERSION):
                return cls(**_from_version_1(entries) if version == 1 else entries)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise ValueError(f"{path} is damaged, or was not written by levar.") from None
        raise ValueError(
            f"{path} has version {version!r}, but this levar reads up to version {VERSION}. "
            "Newer work needs a newer napari-levar."
        )

    @classmethod
    def find(cls, folder: Path, name: str) -> "Record | None":
        """The record of the result `name`, or None if it has none that can be read."""
        try:
            return cls.load(folder / (name + RECORD))
        except (OSError, ValueError):
            return None

    @classmethod
    def all(cls, folder: Path) -> dict[str, "Record"]:
        """Those in `folder` that can be read, by name."""
        names = (path.name.removesuffix(RECORD) for path in folder.glob("*" + RECORD))
        return {name: record for name in names if (record := cls.find(folder, name))}

    @classmethod
    def to_replace(cls, folder: Path, name: str) -> "Record | None":
        """As `find`, but one that cannot be read is an error, as it may hold a review."""
        path = folder / (name + RECORD)
        try:
            return cls.load(path) if path.is_file() and path.stat().st_size else None
        except ValueError as error:
            advice = "It may hold a review, so it is not replaced. Move it away to start afresh."
            raise ValueError(f"{error} {advice}") from None

    @property
    def reviewed(self) -> bool:
        return self.figures["reviewed"]

    def read_review(self) -> "levar.Review":
        return levar.Review.from_dict(self.review or {"marks": []})

    def read_recipe(self) -> Recipe:
        return Recipe.from_dict(self.recipe)

    def read_batch_recipe(self) -> Recipe:
        return Recipe.from_dict(self.batch_recipe or self.recipe)

    def is_of(self, path: Path, fingerprints: Iterable[str]) -> bool:
        """Whether it is a result of the image `path`. Version 1 knew that by a fingerprint."""
        if self.image is not None:
            return self.image == likeness(path)
        if self.origin is not None:
            return self.origin in fingerprints
        return self.source is not None and data_file(self.source) == data_file(path)

    def edited(self, folder: Path, name: str) -> list[Path]:
        """The tables and the recipe that have changed since: someone's work, not damage."""
        texts = {e: folder / (name + e) for e in self.files if e.endswith((".csv", ".toml"))}
        written = {e: path for e, path in texts.items() if path.exists() and path.stat().st_size}
        return [path for e, path in written.items() if fingerprint([path]) != self.files[e]]

    def is_whole(self, folder: Path, name: str) -> bool:
        """Whether every file is as it was written. A reviewed result may have notes in a table."""
        wrote = {folder / (name + ending): was for ending, was in self.files.items()}
        changed = [p for p, was in wrote.items() if not p.exists() or fingerprint([p]) != was]
        return not changed or (self.reviewed and set(changed) <= set(self.edited(folder, name)))


def _from_version_1(entries: dict[str, Any]) -> dict[str, Any]:
    """Its figures did not tell a corrected count from an automatic one."""
    figures, review = entries["figures"], entries["review"]
    decisions = levar.Review.from_dict(review).decisions if review else 0
    automatic = None if review else figures["objects"]
    figures |= {"automatic_objects": automatic, "reviewed": bool(review), "decisions": decisions}
    recipe = {"version": 1, **entries["recipe"]}
    return entries | {"recipe": recipe, "by_hand": entries["origin"] is None}


def result_name(path: Path) -> str | None:
    """The name of the result that `path` would belong to, going by its ending."""
    for ending in ENDINGS:
        if path.name.endswith(ending):
            return path.name.removesuffix(ending)
    return None


def is_result(path: Path) -> bool:
    """Whether levar wrote this file, so that it is neither a scene nor truth."""
    name = result_name(path)
    record = None if name is None else Record.find(path.parent, name)
    return record is not None and path.name.removeprefix(name or "") in (*record.files, RECORD)


def fingerprint(paths: Iterable[Path]) -> str:
    """Text that changes when the files do: by content, or for large ones by size and time."""
    files = [file for path in paths for file in (sorted(path.rglob("*")) or [path])]
    statuses = {file: file.stat() for file in files if not file.is_dir()}
    size = sum(status.st_size for status in statuses.values())
    check = 0
    for file, status in statuses.items():
        stamp = f"{status.st_size} {status.st_mtime_ns}".encode()
        check = zlib.crc32(file.read_bytes() if size <= _READ_WHOLE_BYTES else stamp, check)
    return f"{size}-{check:08x}"


def data_file(path: Path | str) -> Path:
    """The one name of an image: with links followed, and an ENVI pair by its data."""
    path = Path(path).resolve()
    is_header = path.suffix.lower() == ".hdr" and path.is_file()
    return Listing(path.parent, path.stem).with_partner(path)[-1] if is_header else path


def likeness(path: Path) -> str:
    """Text that tells one image from another at a glance, whatever its date or its header.

    It samples the data file; of a folder, the largest of its first files.
    """
    files = _files_in(path) if path.is_dir() else [data_file(path)]
    largest = max(islice(files, 100), key=lambda file: file.stat().st_size)
    size, check = largest.stat().st_size, 0
    with largest.open("rb") as file:
        for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
            file.seek(start)
            check = zlib.crc32(file.read(_SAMPLE_BYTES), check)
    return f"{size}-{check:08x}"


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        yield from _files_in(path) if path.is_dir() else [path]
