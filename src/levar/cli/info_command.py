"""`levar info`: what a file holds."""

import math
import re
from typing import TYPE_CHECKING, Any

import typer

from levar.cli.flags import Files, NoTruth, Truth, build_recipe, with_flags
from levar.cli.messages import describe, say, warn

if TYPE_CHECKING:
    from levar import Georeference, Scene


@with_flags({"variable", "truth_variable", "channel_axis", "wavelength_range"})
def info(files: Files, truth: Truth = None, no_truth: NoTruth = False, **flags: Any) -> None:
    """Show a file's size, bands, wavelengths, truth and place."""
    from levar.workflow.inputs import gather

    recipe = build_recipe(flags, None, no_truth=no_truth)
    failed = False
    for item in gather(files, truth=truth):
        try:
            scene, _ = item.read(recipe, lazy=True)
        except (ValueError, TypeError, OSError) as error:
            warn(f"{item.path}: {describe(error)}")
            failed = True
            continue
        say(str(item.path))
        for heading, text in _facts(scene):
            say(f"  {heading:<13}{text}")
    if failed:
        raise typer.Exit(1)


def _facts(scene: "Scene") -> list[tuple[str, str]]:
    rows, columns = scene.shape
    size = math.prod(scene.data.shape) * scene.data.dtype.itemsize
    bad = 0 if scene.good_bands is None else int((~scene.good_bands).sum())
    waves, valid, truth = scene.wavelengths, scene.declared_valid, scene.truth
    facts = [
        ("size", f"{rows} rows x {columns} columns"),
        ("bands", f"{scene.band_count}" + (f", {bad} marked bad" if bad else "")),
        ("type", f"{scene.data.dtype.name}, {size / 1e6:,.1f} MB"),
        ("wavelengths", "unknown" if waves is None else f"{waves[0]:g} to {waves[-1]:g} nm"),
        ("no-data", "no value declared" if scene.nodata is None else f"{scene.nodata:g}"),
        ("truth", "none" if truth is None else f"{int(truth.sum()):,} anomalous pixels"),
    ]
    if valid is not None:
        facts.append(("valid", f"{int(valid.sum()):,} of {rows * columns:,} pixels"))
    return [*facts, *_place(scene.georeference), *(("note", note) for note in scene.notes)]


def _place(georeference: "Georeference | None") -> list[tuple[str, str]]:
    if georeference is None:
        return [("map", "not georeferenced")]
    name = re.search('"(.*?)"', georeference.crs or "")  # WKT starts with the system's name
    transform = ", ".join(f"{term + 0:.10g}" for term in georeference.transform)
    return [("map", name[1] if name else "no CRS"), ("transform", transform)]
