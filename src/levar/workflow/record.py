"""The names of a result's files, and the record that ties them together."""

import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from levar.io.write.maps import FORMATS

VERSION = 1
RECORD = "_work.json"

# What follows a result's name in each file that it may have.
ENDINGS = (
    *(
        f"_{kind}{suffix}"
        for kind in ("score", "mask", "region")
        for suffixes in FORMATS.values()
        for suffix in suffixes
    ),
    "_objects.csv",
    "_roc.csv",
    "_overview.png",
    "_recipe.toml",
    RECORD,
)

_READ_WHOLE_BYTES = 64 * 2**20
_SAMPLES, _SAMPLE_BYTES = 64, 2**15


@dataclass(frozen=True, kw_only=True)
class Record:
    """What `NAME_work.json` holds: all that reopening and resuming need, beside the maps."""

    source: str | None  # the input's path
    origin: str | None  # the fingerprint of the input, truth and region files; batches only
    files: dict[str, str]  # {ending: fingerprint}
    shape: list[int]
    recipe: dict[str, Any]  # a copy, since the recipe file is there to be edited
    default_threshold: float
    figures: dict[str, Any]  # the result's row in a summary
    georeference: dict[str, Any] | None
    review: dict[str, Any] | None
    truth: str | None  # packed

    def save(self, path: Path) -> None:
        entries = {"version": VERSION, **vars(self)}.items()
        lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries)
        path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Record":
        try:
            entries = json.loads(path.read_bytes())
            version = entries.pop("version")
            if version == VERSION:
                return cls(**entries)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise ValueError(f"{path} is damaged, or was not written by levar.") from None
        raise ValueError(
            f"{path} has version {version!r}, but this levar reads version {VERSION}. "
            "Newer work needs a newer napari-levar."
        )

    @classmethod
    def find(cls, folder: Path, name: str) -> "Record | None":
        """The record of the result `name`, or None if it has none that can be read."""
        try:
            return cls.load(folder / (name + RECORD))
        except (OSError, ValueError):
            return None

    def edited(self, folder: Path, name: str) -> list[Path]:
        """The tables and the recipe that have changed since: someone's work, not damage."""
        texts = {e: folder / (name + e) for e in self.files if e.endswith((".csv", ".toml"))}
        written = {e: path for e, path in texts.items() if path.exists() and path.stat().st_size}
        return [path for e, path in written.items() if fingerprint([path]) != self.files[e]]

    def is_whole(self, folder: Path, name: str) -> bool:
        """Whether every file is still as it was written."""
        paths = {ending: folder / (name + ending) for ending in self.files}
        return all(p.exists() and fingerprint([p]) == self.files[e] for e, p in paths.items())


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
    return record is not None and path.name.removeprefix(name or "") in record.files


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


def likeness(paths: Iterable[Path]) -> str:
    """Text that tells one image from another at a glance, whatever its date or its header.

    It samples the largest file; of a folder, the largest of its first files.
    """
    files = (file for path in paths for file in (_files_in(path) if path.is_dir() else [path]))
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
