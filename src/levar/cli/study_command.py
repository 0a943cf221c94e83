"""`levar study` saves one threshold for labelled images, and `levar share` a study's tables."""

from pathlib import Path
from typing import Annotated, Any

import typer

import levar
from levar.base.atomic import refuse_existing
from levar.cli.flags import (
    Files,
    Preset,
    RecipeFile,
    RegionFile,
    Truth,
    build_recipe,
    with_flags,
)
from levar.cli.messages import progress_bar, say
from levar.recipe.settings import SETTINGS, THRESHOLDS


@with_flags(set(SETTINGS) - set(THRESHOLDS))
def study(
    files: Files,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The recipe to write.")],
    rule: Annotated[
        str | None,
        typer.Option(
            metavar="objects|f1|youden",
            help="Find the marked objects best (the default), or their pixels by f1 or youden.",
        ),
    ] = None,
    false_alarm_rate: Annotated[
        float | None, typer.Option(metavar="0.001", help="Or flag this share of the background.")
    ] = None,
    recipe: RecipeFile = None,
    preset: Preset = None,
    truth: Truth = None,
    region_file: RegionFile = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the recipe.")] = False,
    **flags: Any,
) -> None:
    """Choose one threshold over labelled images, as a recipe."""
    settings = build_recipe(flags, recipe, preset)
    if rule is not None and false_alarm_rate is not None:
        raise ValueError("Give only one of --rule and --false-alarm-rate.")
    if out.suffix.lower() != ".toml":
        raise ValueError(f"--out takes a recipe file such as study.toml, not {str(out)!r}.")
    if not overwrite:
        refuse_existing([out])
    with progress_bar("Scoring"):
        result = levar.study(
            files,
            settings,
            rule=(rule or "objects").lower(),
            false_alarm_rate=false_alarm_rate,
            truth=truth,
            region=region_file,
        )
    result.recipe.save(out, overwrite)
    for row in result.rows:
        say(
            f"{row['file']}: found {row['matches']} of {row['true_objects']} marked object(s), "
            f"with {row['false_objects']} false"
        )
    say(f"{result}\nApply it with: levar detect FOLDER --recipe {out} --out DIR")


def share(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The results of a batch.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="NEW", help="The folder to write.")],
) -> None:
    """Write a study's tables and report with no picture, path or position."""
    with progress_bar("Writing"):
        files = levar.share(results, out)
    say(f"Wrote {', '.join(file.name for file in files)} to {out}.")
