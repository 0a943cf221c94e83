"""The one record of an image, and the names of its result's files.

A record holds what a person did to the image, and what was last counted in it. It lies with the
result, or in the user's data folder for an image that has none. Tables are made from records.
"""

import json
import os
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import levar
from levar.base import atomic
from levar.io.read.folders import Listing
from levar.io.read.groups import tiff_header
from levar.io.write.maps import FORMATS
from levar.recipe.settings import Recipe
from levar.workflow.earlier_formats import upgraded_record

VERSION = 3
RECORD = "_work.json"
PICTURE = "_picture.jpg"
CLOSE_UPS = "_closeups.jpg"
MASK_NODATA = 255
REFERENCES = ("white", "dark")  # the settings that are paths

# What follows a result's name in each file that it may have.
ENDINGS = (
    *(
        f"_{kind}{suffix}"
        for kind in ("score", "mask", "region", "lonlat")
        for suffixes in FORMATS.values()
        for suffix in suffixes
    ),
    "_score32.tif",
    "_objects.csv",
    "_objects.geojson",
    "_spectra.csv",
    "_surroundings.csv",
    "_roc.csv",
    "_overview.png",
    PICTURE,
    CLOSE_UPS,
    "_recipe.toml",
    RECORD,
)

# The window saves a decision on one thread while a result is written on another.
RECORDS_LOCK = threading.RLock()

_READ_WHOLE_BYTES = 64 * 2**20  # larger files are known by their size and date
_SAMPLES = 64  # pieces of a file that tell it from another image
_SAMPLE_BYTES = 2**15


@dataclass(frozen=True, kw_only=True)
class Record:
    """What `NAME_work.json` holds. In the file, paths are relative to its folder."""

    path: Path  # of the record itself
    made_by: str | None = None  # the version of levar

    # The image
    source: Path | None = None
    parts: tuple[Path, ...] = ()  # the files of its bands, where they were named one by one
    image: str | None = None  # its likeness
    shape: list[int]  # of its score

    # What a person did
    work: dict[str, Any] = field(default_factory=dict)  # see `Work`
    finished: str | None = None  # the checksum of the list of objects that they finished
    outdated: bool = False  # they have done more since the result was made

    # The result
    files: dict[str, str] = field(default_factory=dict)  # {ending: fingerprint}
    origin: str | None = None  # the fingerprint of the input, truth and region files of a batch
    recipe: dict[str, Any] | None = None  # a copy, since the recipe file is there to be edited
    batch_recipe: dict[str, Any] | None = None  # that of its study, before a person tuned it
    since: str | None = None  # the likeness of the earlier image, or "" if that had no file
    foreign: bool = False
    default_threshold: float = 0.0
    pixel_size: float | None = None
    widths: list[float] | None = None  # of the spots that were sought, in pixels
    calibration: list[str] = field(default_factory=list)  # the references that were applied
    bands: list[int] = field(default_factory=list)  # those that were used
    notes: list[str] | None = None  # the detection's
    quality: list[str] = field(default_factory=list)
    facts: dict[str, list[Any]] | None = None  # what the detector knew of its objects
    georeference: dict[str, Any] | None = None
    truth: str | list[list[float]] | None = None  # a packed map, or points
    by_hand: bool = False  # the truth may be in no other file
    checksum: str | None = None  # of the list of objects
    figures: dict[str, Any] = field(default_factory=dict)  # its row in a summary
    planes: list[dict[str, Any]] | None = None  # the same for each plane of a stack
    objects: dict[str, list[Any]] | None = None  # the columns of their table
    close_ups: list[int] = field(default_factory=list)  # the labels of those that are pictured

    # What its study has worked out from that; see `studies.follow_up`
    carried: dict[str, Any] | None = None
    in_regions: dict[str, Any] | None = None
    compared: dict[str, Any] = field(default_factory=dict)  # by the other visit's likeness

    @classmethod
    def load(cls, path: Path) -> "Record":
        """A ValueError if it is damaged, or from a newer levar."""
        with RECORDS_LOCK:
            stored = path.read_bytes()
        try:
            entries = json.loads(stored)
            version = entries.pop("version")
            if version <= VERSION:
                return cls._checked(path, upgraded_record(entries, version, path), version)
        except (ValueError, TypeError, LookupError, AttributeError):
            raise ValueError(f"{path} is damaged, or was not written by levar.") from None
        raise ValueError(
            f"{path} has version {version!r}, but this levar reads up to version {VERSION}. "
            "Newer work needs a newer napari-levar."
        )

    @classmethod
    def _checked(cls, path: Path, entries: dict[str, Any], version: int) -> "Record":
        entries["source"] = entries["source"] and absolute(entries["source"], path.parent)
        entries["parts"] = tuple(absolute(part, path.parent) for part in entries.get("parts") or ())
        base = path.parent if version == VERSION else Path.cwd()  # where a recipe's paths start
        for key in ("recipe", "batch_recipe"):
            entries[key] = repathed(entries.get(key), lambda file: absolute(file, base))
        record = cls(path=path, **entries)
        record.read_recipe()
        if review := record.read_review():  # in today's form, so that equal reviews compare equal
            record.work["review"] = review.to_dict()
        if record.files and not isinstance(record.figures["objects"], int):
            raise ValueError("It has no count.")
        return record if version == VERSION else record._with_nearest_source()

    def _with_nearest_source(self) -> "Record":
        """Earlier versions held full paths, which in a copied study lead back to the original."""
        if self.source is None:
            return self
        above = self.path.parent.resolve().parent
        for file in (above / self.source.parent.name / self.source.name, above / self.source.name):
            if file.is_file() and likeness(file) == self.image:
                return replace(self, source=file)
        return self

    @classmethod
    def find(cls, folder: Path, name: str) -> "Record | None":
        """The record of the result `name`, or None if there is none. A damaged one is an error."""
        try:
            return cls.load(folder / (name + RECORD))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError as error:
            advice = "It may hold a review, so it is not replaced. Move it away to start afresh."
            raise ValueError(f"{error} {advice}") from None

    def save(self, draft: Path | None = None) -> None:
        """Write it in place of the earlier one, or as a `draft` that will take that place."""
        entries = {"version": VERSION, **vars(self)}
        folder = entries.pop("path").parent
        entries["source"] = self.source and relative(self.source, folder)
        entries["parts"] = [relative(part, folder) for part in self.parts]
        for key in ("recipe", "batch_recipe"):
            entries[key] = repathed(entries[key], lambda file: relative(file, folder))
        lines = ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in entries.items())
        with (
            atomic.writing(draft or self.path, overwrite=True) as path,
            path.open("w", encoding="utf-8") as file,
        ):
            file.write(f"{{\n{lines}\n}}\n")
            file.flush()
            os.fsync(file.fileno())  # or a power cut can leave it empty

    def update(self, **changes: Any) -> "Record":
        """Change these fields in the file, and no others."""
        with RECORDS_LOCK:
            record = replace(Record.load(self.path), **changes)
            record.save()
        return record

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(RECORD)

    def file(self, ending: str) -> Path:
        return self.path.with_name(self.name + ending)

    @property
    def reviewed(self) -> bool:
        """Whether a person finished the very list of objects that it has now."""
        return self.finished is not None and self.finished == self.checksum and not self.outdated

    @property
    def has_work(self) -> bool:
        return bool(self.work) or self.reviewed

    @property
    def regions(self) -> dict[str, str]:
        """Its named regions as packed masks: its own, or else those of another visit."""
        return self.work.get("regions") or (self.carried["regions"] if self.carried else {})

    def read_review(self) -> "levar.Review":
        return levar.Review.from_dict(self.work.get("review") or {"marks": []})

    def read_recipe(self) -> Recipe:
        return Recipe.from_dict(self.recipe) if self.recipe else Recipe()

    def read_batch_recipe(self) -> Recipe:
        return Recipe.from_dict(self.batch_recipe) if self.batch_recipe else self.read_recipe()

    def is_whole(self) -> bool:
        """Whether all its files are there, and its maps are as they were written."""
        needed = self.files.keys() - {PICTURE, CLOSE_UPS}  # a user may delete the pictures
        return all(
            self.file(ending).exists()
            and (is_text(ending) or fingerprint([self.file(ending)]) == self.files[ending])
            for ending in needed
        )


def readable_records(folder: Path) -> list[Record]:
    """Those in `folder` that are not damaged, the latest last."""
    records = []
    for path in sorted(folder.glob("*" + RECORD), key=lambda path: path.stat().st_mtime):
        with suppress(ValueError, OSError):
            records.append(Record.load(path))
    return records


def is_text(ending: str) -> bool:
    """Whether a change in such a file is someone's work, and not damage."""
    return ending.endswith((".csv", ".toml"))


def canonical(path: Path) -> Path:
    """With the links among its folders followed, but under its own name."""
    return path.parent.resolve() / path.name


def relative(path: Path, folder: Path) -> str:
    """How a file in `folder` names `path`, so that the two can move together to any system."""
    try:
        return Path(os.path.relpath(canonical(path), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def absolute(name: str | Path, folder: Path) -> Path:
    """The path that `relative` was given."""
    return Path(os.path.normpath(folder.resolve() / name))


def repathed(settings: Any, change: Callable[[Path], Path | str]) -> Any:
    """A recipe's dictionary, if there is one, with `change` made to the paths in it."""
    named = [name for name in REFERENCES if settings and settings.get(name)]
    return settings and settings | {n: str(change(Path(settings[n]).expanduser())) for n in named}


def holds_records(folder: Path) -> bool:
    return any(folder.glob("*" + RECORD))


def result_name(path: Path) -> str | None:
    """The name of the result that `path` would belong to, going by its ending."""
    for ending in ENDINGS:
        if path.name.endswith(ending):
            return path.name.removesuffix(ending)
    return None


def is_result(path: Path) -> bool:
    """Whether levar wrote this file, so that it is neither a scene nor truth."""
    name = result_name(path)
    if name is None:
        return False
    try:
        record = Record.find(path.parent, name)
    except (OSError, ValueError):  # its files are still no images
        return True
    return record is not None and path.name.removeprefix(name) in (*record.files, RECORD)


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
    size = largest.stat().st_size
    check = 0
    with largest.open("rb") as file:
        for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
            file.seek(start)
            check = zlib.crc32(file.read(_SAMPLE_BYTES), check)
    # Earlier releases read a turned TIFF as it is stored, so their work lies on other pixels.
    return f"{size}-{check:08x}" + ("-turned" if tiff_header(largest).is_turned else "")


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        yield from _files_in(path) if path.is_dir() else [path]
