"""The recipe file: flat TOML with a version, and the migration from earlier versions."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from levar.base import atomic
from levar.recipe.lesson import from_format_2

VERSION = 3
MAX_BYTES = 2**26  # room for a whole spectral library


def write(path: str | PathLike[str], settings: Mapping[str, Any], *, overwrite: bool) -> None:
    """Write every setting, so that a later change of a default does not change the recipe."""
    import tomli_w

    lines = ["# A levar recipe.\n", f"version = {VERSION}\n", "\n"]
    for name, value in settings.items():
        if value is None:  # TOML has no null
            lines.append(f"# {name} is not set\n")
        elif isinstance(value, tuple):  # on one line, however many bands
            lines.append(f"{name} = {_inline(value)}\n")
        elif isinstance(value, dict):  # dotted keys, so that other settings may follow
            lines += [f"{name}.{key} = {_inline(entry)}\n" for key, entry in value.items()]
        else:
            lines.append(tomli_w.dumps({name: value}))
    with atomic.writing(path, overwrite=overwrite) as draft:
        draft.write_text("".join(lines), encoding="utf-8")


def read(path: str | PathLike[str]) -> dict[str, Any]:
    """The version and the settings in a recipe file, not yet checked."""
    import tomllib

    path = Path(path)
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise ValueError(f"{path} is no recipe: it has {size:,} bytes; the limit is {MAX_BYTES:,}.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"The recipe {path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"The recipe {path} is not valid TOML: {error}.") from None


def migrated(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings of any version, in today's terms."""
    settings = dict(stored)
    version = settings.pop("version", None)
    if version is None:
        raise ValueError(f"It has no version. Start it with `version = {VERSION}`.")
    if type(version) is not int or version < 1:
        raise ValueError(f"It has version {version!r}; write `version = {VERSION}`.")
    if version > VERSION:
        raise ValueError(
            f"It has version {version!r}, but this levar reads up to {VERSION}. "
            "A newer recipe needs a newer napari-levar."
        )
    if version < 3 and settings.get("region") == "foreground":  # it served to find the skin
        settings["region"] = "skin"
    if version == 2 and settings.get("taught") is not None:
        settings["taught"] = from_format_2(settings["taught"])
    return _from_version_1(settings) if version == 1 else settings


def _from_version_1(settings: dict[str, Any]) -> dict[str, Any]:
    """Its default detector was `ar`, which was not centred, and nothing was mended."""
    settings = {"detector": "ar", "repair": False} | settings
    if settings["detector"] == "ar":
        return {"centre": False} | settings
    if settings["detector"] == "spectral":  # it took no notice of the AR model's settings
        ignored = {"order", "support", "method", "sample_size", "hot_pixel_guard"}
        return {name: value for name, value in settings.items() if name not in ignored}
    return settings


def _inline(value: Any) -> str:
    """Text, finite numbers and lists of them are written alike in JSON and in TOML."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
