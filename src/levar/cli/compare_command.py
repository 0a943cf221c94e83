"""`levar compare`: judge several detectors on labelled images."""

import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import levar
from levar.cli.flags import Files, RecipeFile, RegionFile, Truth, build_recipe, with_flags
from levar.cli.messages import progress_bar, say
from levar.recipe.settings import DATA, OBJECTS, READING, Recipe, settings_in


@with_flags(settings_in(READING, DATA, OBJECTS))
def compare(
    files: Files,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Where to write the table and the figure."),
    ] = None,
    detector: Annotated[
        list[str] | None,
        typer.Option(
            "--detector",
            "-d",
            metavar="NAME",
            help="A detector, a preset, a recipe file, or a function of yours as FILE.py:NAME. "
            "Give it once for each; by default spectral, ar and rx.",
        ),
    ] = None,
    recipe: RecipeFile = None,
    truth: Truth = None,
    region_file: RegionFile = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the files.")] = False,
    **flags: Any,
) -> None:
    """Compare detectors on labelled images, in one table and one figure."""
    from levar.workflow.comparison import FILES, USUAL

    settings = build_recipe(flags, recipe)
    contenders = {text: _contender(text) for text in detector or USUAL}
    with progress_bar("Comparing"):
        result = levar.compare(
            files,
            contenders,
            recipe=settings,
            truth=truth,
            region=region_file,
            out=out,
            overwrite=overwrite,
        )
    say(str(result))
    if out is not None:
        say(f"Wrote {' and '.join(FILES)} in {out}.")


def _contender(text: str) -> Any:
    if text.lower().endswith(".toml"):
        return Recipe.load(text)
    if text.endswith(".py"):
        raise ValueError(f"Name the function in {text} too, as {text}:NAME.")
    source, _, name = text.rpartition(":")
    if not source:
        return text
    sys.path.insert(0, str(Path(source).absolute().parent))  # as Python does for a script
    is_file = source.endswith(".py")
    names = runpy.run_path(source) if is_file else vars(import_module(source))
    if not callable(function := names.get(name)):
        raise ValueError(f"{source} has no function {name!r}.")
    return function
