"""`levar detect`: analyse files and write their results."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

import levar
from levar.cli.flags import (
    Files,
    NoTruth,
    Preset,
    RecipeFile,
    RegionFile,
    Truth,
    build_recipe,
    with_flags,
)
from levar.cli.messages import describe, number, progress_bar, say, warn
from levar.recipe.settings import SETTINGS

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


@with_flags(SETTINGS)
def detect(
    files: Files,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where to write.")],
    recipe: RecipeFile = None,
    preset: Preset = None,
    like: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Look for the spectra in this file.")
    ] = None,
    named: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Only those so named; may be repeated.")
    ] = None,
    normal: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Look for what these clean scans lack; may be repeated."),
    ] = None,
    since: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Look for what is new since this image, or these."),
    ] = None,
    truth: Truth = None,
    no_truth: NoTruth = False,
    region_file: RegionFile = None,
    format: Annotated[
        str, typer.Option(metavar="geotiff|envi|zarr", help="The format of score and mask.")
    ] = "geotiff",
    overview: Annotated[bool, typer.Option("--overview", help="Also draw a PNG.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Skip finished results.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results.")] = False,
    afresh: Annotated[
        bool,
        typer.Option("--afresh", help="Put aside damaged records, and those of changed images."),
    ] = False,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own columns, by file or by subject.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")
    ] = None,
    **flags: Any,
) -> None:
    """Write a score, a mask and an object table for each input.

    Flags override the recipe or the preset. The value "none" clears a setting.
    """
    settings = build_recipe(flags, recipe, preset, no_truth)
    if named and like is None:
        raise ValueError("--named chooses among the spectra of --like, which is missing.")
    spectra = levar.read_spectra(like).named(*named) if like and named else like
    numbers = count(1)

    def report(row: dict[str, Any], error: Exception | None) -> None:
        start = f"{next(numbers)}. {row['file']}"
        if error is None:
            say(f"{start}: {_outcome(row)}")
        else:
            warn(f"{start} failed: {describe(error)}")

    from levar.rehearsal import share_compiling

    share_compiling()
    try:
        with _cluster(scheduler) if scheduler else nullcontext(), progress_bar("Detecting"):
            batch = levar.run_batch(
                files,
                out,
                settings,
                like=spectra,
                normal=normal or None,
                since=since,
                truth=truth,
                region=region_file,
                format=format.lower(),
                overview=overview,
                overwrite=overwrite,
                resume=resume,
                afresh=afresh,
                sheet=sheet,
                lazy=True if scheduler else None,
                on_file=report,
            )
    except FileExistsError as error:
        error.add_note("Add --resume to keep the finished results, or --overwrite to replace them.")
        raise
    except KeyboardInterrupt:
        warn("Stopped. The finished results are whole; add --resume to go on.")
        raise typer.Exit(130) from None
    for path, reason in batch.ignored:
        say(f"Skipped {path}: {reason}.")
    say(f"{batch} The report is {batch.report_path}.")
    if batch.failures:
        warn("Failed: " + ", ".join(path.name for path, _ in batch.failures))
        raise typer.Exit(1)


def _outcome(row: dict[str, Any]) -> str:
    text = f"{row['objects']:,} object(s) above {number(row['threshold'])}"
    if row["verdict"]:
        text = f"{row['verdict']}, with {text}"
    if row["false_objects"] is not None:
        text += f", {row['false_objects']:,} of them false"
    if row["auc"] is not None:
        text += f", AUC {row['auc']:.4f}, average precision {row['average_precision']:.3f}"
    if row["includes"]:
        text += f". With {row['includes']}; the detector alone has {row['detector_objects']:,}"
    return f"{text}. {row['notes']}".rstrip()


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    """Open a client, which Dask then uses for all its work."""
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError):
        raise ConnectionError(
            f"No Dask scheduler answers at {address!r}. --scheduler takes tcp://HOST:PORT."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise ConnectionError(f"The Dask scheduler at {address} has no workers.") from None
        _require_levar(client)
        yield


def _require_levar(client: Any) -> None:
    """The scheduler unpickles each task, so it needs this package as much as the workers do."""

    def version() -> str:  # being local, it is sent whole, and runs where levar is missing
        from importlib import import_module

        return import_module("levar").__version__

    asked = {"the scheduler": client.run_on_scheduler, "a worker": client.run}
    for who, run in asked.items():
        try:
            answer = run(version)
        except ImportError:
            answer = "none"
        for has in answer.values() if isinstance(answer, dict) else [answer]:
            if has != levar.__version__:
                raise ImportError(
                    f"The Dask scheduler and its workers all need napari-levar "
                    f"{levar.__version__}, but {who} has {has}. Install it there."
                )
