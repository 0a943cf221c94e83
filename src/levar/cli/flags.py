"""A flag for every setting of a recipe, shared by the commands."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from levar.recipe.presets import PRESETS, preset_called
from levar.recipe.settings import SETTINGS, Recipe, as_recipe

Command = TypeVar("Command", bound=Callable[..., None])


Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE", help="Images, cubes, or folders of them.", readable=False),
]
RecipeFile = Annotated[
    Path | None, typer.Option("--recipe", metavar="FILE", help="Start from a saved recipe.")
]
Preset = Annotated[
    str | None,
    typer.Option("--preset", metavar="paper|skin|paper-skin", help="Start from a preset."),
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
        added = [
            _parameter(name) for name in SETTINGS if name in names and SETTINGS[name].kind.typed
        ]
        command.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        return command

    return decorate


def build_recipe(
    flags: dict[str, Any], file: Path | None, preset: str | None = None, no_truth: bool = False
) -> Recipe:
    """The saved recipe, the preset or the defaults, changed by the flags that were given."""
    if file and preset:
        raise ValueError("Give only one of --recipe and --preset.")
    recipe = Recipe.load(file) if file else None
    if preset and (recipe := preset_called(preset)) is None:
        raise ValueError(f"--preset must be {' or '.join(map(repr, PRESETS))}, not {preset!r}.")
    changes = {name: parsed(name, text) for name, text in flags.items() if text is not None}
    return as_recipe(recipe, **changes | ({"truth_variable": ""} if no_truth else {}))


def _spelled(name: str) -> str:
    return name.replace("_", "-")


def _parameter(name: str) -> inspect.Parameter:
    setting = SETTINGS[name]
    spelled = _spelled(name)
    is_switch = setting.kind.number is bool
    option = typer.Option(
        None,
        f"--{spelled}/--no-{spelled}" if is_switch else f"--{spelled}",
        metavar=None if is_switch else setting.kind.form,
        help=setting.help,
        show_default=False,
    )
    kind = bool | None if is_switch else str | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind)


def parsed(name: str, text: str | bool | None, *, like: str | None = None) -> Any:
    """The value of a flag, written as for the setting `name`, or else for `like`."""
    is_text = isinstance(text, str)
    return SETTINGS[like or name].parse(str(text), f"--{_spelled(name)}") if is_text else text
