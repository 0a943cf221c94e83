"""A flag for every setting of a recipe, shared by the commands."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import typer

import levar
from levar.base.limits import MAX_BANDS

if TYPE_CHECKING:
    from levar import Recipe

Command = TypeVar("Command", bound=Callable[..., None])


def _whole_numbers(text: str) -> int | tuple[int, ...]:
    numbers = tuple(map(int, text.split(",")))
    return numbers[0] if len(numbers) == 1 else numbers


def _span(text: str) -> float | tuple[float, ...]:
    numbers = tuple(map(float, re.split("[-,]", text.removesuffix("nm"))))
    return numbers[0] if len(numbers) == 1 else numbers


def _bands(text: str) -> list[int]:
    bands: list[int] = []
    for piece in text.split(","):
        first, last = map(int, piece.split("-") if "-" in piece else (piece, piece))
        if not first <= last < MAX_BANDS:
            raise ValueError
        bands += range(first, last + 1)
    return bands


def _support(text: str) -> str | list[int | tuple[int, ...]]:
    return text if text.isalpha() else [_whole_numbers(offset) for offset in text.split(";")]


def _threshold(text: str) -> str | float:
    return text if text[:1].isalpha() else float(text)


class Flag(NamedTuple):
    parse: Callable[[str], Any]  # `bool` makes a pair of switches
    form: str
    help: str


FLAGS = {
    # Reading
    "variable": Flag(str, "NAME", "The image, in a file that holds several."),
    "truth_variable": Flag(str, "NAME", "The truth map, in a file that holds several maps."),
    "channel_axis": Flag(int, "AXIS", "The band axis (0, 1 or 2), where it is unclear."),
    "wavelength_range": Flag(_span, "400-700", "First and last band in nm, if not in the file."),
    # What is analysed
    "bands": Flag(_bands, "0-9,20", "Bands, counted from 0; a range includes both ends."),
    "wavelengths": Flag(_span, "880-950", "One wavelength or a range, in nm."),
    "wavelengths_optional": Flag(bool, "", "Use all bands where wavelengths are unknown."),
    "stack": Flag(bool, "", "The bands are separate images, scored one by one."),
    "region": Flag(str, "all|foreground", "The whole image, or its automatic foreground."),
    "margin": Flag(int, "PIXELS", "Shrink the region by this much."),
    "flatten": Flag(float, "PIXELS", "Subtract a smooth background of this scale."),
    "robust_flatten": Flag(bool, "", "With --flatten: keep spots out of background and fit."),
    "fill_guard": Flag(bool, "", "Take a constant area at the border for no-data."),
    # Detector
    "detector": Flag(str, "NAME", "Such as ar (the default), spectral or rx."),
    "order": Flag(_whole_numbers, "1|1,2", "The model's reach: row,col; ar3d: band,row,col."),
    "support": Flag(_support, "full|causal", "Or offsets, such as '0,-1;-1,0'."),
    "method": Flag(str, "exact|approx", "Exact leverage, or leverage from a sample."),
    "sample_size": Flag(int, "PIXELS", "The size of each sample, for approx."),
    "seed": Flag(int, "NUMBER", "The seed of the samples, for approx."),
    "hot_pixel_guard": Flag(bool, "", "Refit without pixels that swamp the model."),
    "components": Flag(int, "NUMBER", "Principal components, for var."),
    "window": Flag(_whole_numbers, "9,31", "Inner and outer side, for local-rx."),
    "target_size": Flag(int, "PIXELS", "The expected width of a target, for spectral."),
    "denoise": Flag(str, "METHOD", "Smooth the score: gaussian, median or nl-means."),
    "scaling": Flag(str, "mean|unit", "1 is the average score, or scores run from 0 to 1."),
    # Objects
    "threshold": Flag(_threshold, "4.5|otsu", "A score or a rule; with truth: f1, youden."),
    "percentile": Flag(float, "99.5", "Flag the scores above this percentile."),
    "false_alarm_rate": Flag(float, "0.001", "Flag this share of the background; needs truth."),
    "min_area": Flag(int, "PIXELS", "Drop smaller objects."),
    "max_area": Flag(int, "PIXELS", "Drop larger objects."),
    "fill_holes": Flag(bool, "", "Fill the holes in objects."),
}
_KINDS: dict[object, str] = {int: "a whole number", float: "a number such as 2.5"}

Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE", help="Images, cubes, or folders of them.", readable=False),
]
RecipeFile = Annotated[
    Path | None, typer.Option("--recipe", metavar="FILE", help="Start from a saved recipe.")
]
Preset = Annotated[
    str | None, typer.Option("--preset", metavar="paper|skin", help="Start from a preset.")
]
Truth = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="A truth map, or a folder of them named like the inputs."),
]
RegionFile = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="A mask of the pixels to analyse, or a folder of them."),
]
NoTruth = Annotated[bool, typer.Option("--no-truth", help="Ignore any truth map.")]


def with_flags(names: Collection[str]) -> Callable[[Command], Command]:
    """Give a command's `**flags` an option for each of the named settings."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        added = [_parameter(name) for name in FLAGS if name in names]
        command.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        return command

    return decorate


def build_recipe(
    flags: dict[str, Any], file: Path | None, preset: str | None = None, no_truth: bool = False
) -> Recipe:
    """The saved recipe, the preset or the defaults, changed by the flags that were given."""
    if file and preset:
        raise ValueError("Give only one of --recipe and --preset.")
    recipe = levar.Recipe.load(file) if file else _preset(preset) if preset else levar.Recipe()
    changes = {name: parsed(name, text) for name, text in flags.items() if text is not None}
    return recipe.replace(**changes | ({"truth_variable": ""} if no_truth else {}))


def _spelled(name: str) -> str:
    return name.replace("_", "-")


def _parameter(name: str) -> inspect.Parameter:
    flag, spelled = FLAGS[name], _spelled(name)
    is_switch = flag.parse is bool
    option = typer.Option(
        None,
        f"--{spelled}/--no-{spelled}" if is_switch else f"--{spelled}",
        metavar=flag.form or None,
        help=flag.help,
        show_default=False,
    )
    kind = bool | None if is_switch else str | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind)


def parsed(name: str, text: str | bool | None, *, like: str | None = None) -> Any:
    """The value of a flag, written as for the setting `name`, or else for `like`."""
    if not isinstance(text, str):
        return text
    if text.lower() == "none":  # clears what a recipe or a preset sets
        return None
    flag = FLAGS[like or name]
    try:
        return flag.parse(text)
    except ValueError:
        wanted = _KINDS.get(flag.parse, f"a value like {flag.form}")
        raise ValueError(f"--{_spelled(name)} takes {wanted}, not {text!r}.") from None


def _preset(wanted: str) -> Recipe:
    for name, recipe in levar.PRESETS.items():
        if wanted.lower() in (name.lower(), name.lower().split(",")[0]):
            return recipe
    raise ValueError(f"--preset must be {' or '.join(map(repr, levar.PRESETS))}, not {wanted!r}.")
