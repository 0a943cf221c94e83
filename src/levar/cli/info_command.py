"""`levar info`: what a file holds."""

import math
from typing import TYPE_CHECKING, Any

import typer

from levar.cli.flags import Files, NoTruth, Truth, build_recipe, with_flags
from levar.cli.messages import describe, say, warn
from levar.recipe.settings import READING, SETTINGS

if TYPE_CHECKING:
    from levar import Georeference, Scene

_READING = {name for name, setting in SETTINGS.items() if setting.group == READING}


@with_flags({*_READING, "channel_axis", "wavelength_range"})
def info(files: Files, truth: Truth = None, no_truth: NoTruth = False, **flags: Any) -> None:
    """Show a file's size, bands, wavelengths, truth and place."""
    from levar.workflow.inputs import gather

    recipe = build_recipe(flags, None, no_truth=no_truth)
    failed = False
    for item in (inputs := gather(files, recipe=recipe, truth=truth)):
        try:
            scene, _ = item.read(recipe, lazy=True)
        except (ValueError, TypeError, OSError) as error:
            warn(f"{item.path}: {describe(error)}")
            failed = True
            continue
        say(str(item.path))
        for heading, text in _facts(scene):
            say(f"  {heading:<13}{text}")
    for path, reason in inputs.skipped.items():
        say(f"Skipped {path}: {reason}.")
    if failed:
        raise typer.Exit(1)


def _facts(scene: "Scene") -> list[tuple[str, str]]:
    rows, columns = scene.shape
    size = math.prod(scene.data.shape) * scene.data.dtype.itemsize
    bad = 0 if scene.good_bands is None else int((~scene.good_bands).sum())
    waves = scene.wavelengths
    valid = scene.declared_valid
    truth = scene.truth
    facts = [
        ("size", f"{rows} rows x {columns} columns"),
        ("bands", f"{scene.band_count}" + (f", {bad} marked bad" if bad else "")),
        ("type", f"{scene.data.dtype.name}, {size / 1e6:,.1f} MB"),
        ("wavelengths", "unknown" if waves is None else f"{waves[0]:g} to {waves[-1]:g} nm"),
        ("no-data", "no value declared" if scene.nodata is None else f"{scene.nodata:g}"),
        ("truth", "none" if truth is None else _marks(truth)),
    ]
    if scene.stacked:
        facts.insert(2, ("planes", " x ".join(map(str, scene.stacked))))
    if scene.pixel_size:
        facts.append(("pixel size", f"{scene.pixel_size:g} mm"))
    if scene.camera_position:
        facts.append(("camera", "longitude {:.6f}, latitude {:.6f}".format(*scene.camera_position)))
    if valid is not None:
        facts.append(("valid", f"{int(valid.sum()):,} of {rows * columns:,} pixels"))
    return [*facts, *_place(scene.georeference), *(("note", note) for note in scene.notes)]


def _marks(truth: Any) -> str:
    is_map = truth.dtype == bool
    return f"{int(truth.sum()):,} anomalous pixels" if is_map else f"{len(truth):,} point(s)"


def _place(georeference: "Georeference | None") -> list[tuple[str, str]]:
    if georeference is None:
        return [("map", "not georeferenced")]
    if georeference.transform is None:
        return [("map", "a swath, with the longitude and latitude of each pixel")]
    from pyproj import CRS

    transform = ", ".join(f"{term + 0:.10g}" for term in georeference.transform)
    name = CRS(georeference.crs).name if georeference.crs else "no CRS"
    return [("map", name), ("transform", transform)]
