"""Records and kept work of earlier releases, in today's terms."""

import json
from pathlib import Path
from typing import Any

import levar
from levar.io.packing import pack_mask
from levar.io.write.maps import FORMATS

_UNLISTED = "unlisted"  # in place of the checksum, which these records did not have
_KEPT_PARTS = ("review", "marks", "region", "alone")


def upgraded_record(entries: dict[str, Any], version: int, path: Path) -> dict[str, Any]:
    """The entries of the record at `path`. Those of an earlier version lose their pictures."""
    if version == 1:
        entries = _from_version_1(entries)
    return _from_version_2(entries, path) if version <= 2 else entries


def _from_version_1(entries: dict[str, Any]) -> dict[str, Any]:
    """Its figures did not tell a corrected count from an automatic one."""
    review = entries["review"]
    entries["figures"] |= {
        "automatic_objects": None if review else entries["figures"]["objects"],
        "reviewed": bool(review),
        "decisions": levar.Review.from_dict(review).decisions if review else 0,
    }
    recipe = {"version": 1, **entries["recipe"]}
    return entries | {"recipe": recipe, "by_hand": entries["origin"] is None}


def _from_version_2(entries: dict[str, Any], path: Path) -> dict[str, Any]:
    """It held a picture, and a drawn region was only in the map beside it."""
    entries.pop("preview", None)
    work = {"review": review} if (review := entries.pop("review")) else {}
    for suffix, *_ in FORMATS.values():
        if entries["by_hand"] and f"_region{suffix}" in entries["files"]:
            file = path.with_name(f"{path.name.rpartition('_')[0]}_region{suffix}")
            region = levar.read(file, channel_axis=0, truth_variable="").data
            work["region"] = pack_mask(region[...] == 1)
            common = entries.get("batch_recipe") or entries["recipe"]
            if entries["recipe"]["region"] == "all" and common["region"] != "all":
                work["alone"] = True
    spots = entries.pop("spots", None)
    return entries | {
        "work": work,
        "facts": spots and spots | {"kind": spots["colour"]},
        "checksum": _UNLISTED,
        "finished": _UNLISTED if entries["figures"].pop("reviewed") else None,
    }


def kept_in_version_1(folder: Path) -> dict[str, Any]:
    """The entries of a record, for kept work that had a file for each part in `folder`."""
    parts = {
        path.stem: json.loads(path.read_bytes())
        for path in folder.glob("*.json")
        if path.stat().st_size  # a power cut can leave one empty
    }
    return {
        "source": Path(parts.get("source", folder)),
        "recipe": parts.get("recipe"),
        "work": {name: parts[name] for name in _KEPT_PARTS if parts.get(name, False) is not False},
    }
