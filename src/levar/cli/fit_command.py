"""`levar fit`: the autoregressive model of an image or a series."""

from pathlib import Path
from typing import Annotated, Any

import typer

from levar.base.atomic import refuse_existing
from levar.base.limits import as_integer
from levar.cli.flags import RegionFile, build_recipe, parsed, with_flags
from levar.cli.messages import progress_bar, say

_FOR_IMAGES = ("variable", "channel_axis", "wavelength_range", "bands", "wavelengths")


def _option(form: str, text: str) -> Any:
    return typer.Option(metavar=form, help=text)


@with_flags(_FOR_IMAGES)
def fit(
    file: Annotated[
        Path, typer.Argument(help="An image or cube, a .npy series or a CSV file.", readable=False)
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Write tables, plots and residuals here."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results.")] = False,
    region_file: RegionFile = None,
    order: Annotated[str | None, _option("P[,Q]", "Fit this order, not the best.")] = None,
    max_order: Annotated[
        str | None, _option("P[,Q]", "The highest order tried: 7, or 100 for a series.")
    ] = None,
    criterion: Annotated[
        str | None, _option("bic|aic|mse", "By default BIC, or the PACF for a series.")
    ] = None,
    support: Annotated[str, _option("causal|full", "Or offsets, such as '0,-1;-1,0'.")] = "causal",
    method: Annotated[str, _option("NAME", "ols, or a sample: uniform, exact or approx.")] = "ols",
    sample_size: Annotated[int | None, _option("NUMBER", "The size of a sample.")] = None,
    epsilon: Annotated[
        float | None, _option("0.1", "Or size the sample for this relative error.")
    ] = None,
    delta: Annotated[float | None, _option("0.1", "The chance of exceeding it.")] = None,
    seed: Annotated[int, _option("NUMBER", "The seed of the samples.")] = 0,
    column: Annotated[
        str | None, _option("NAME", "The series in a CSV file: a heading, or a place from 1.")
    ] = None,
    decimal: Annotated[
        str | None, _option(".|,", "A CSV file's decimal mark, where it is unclear.")
    ] = None,
    **flags: Any,
) -> None:
    """Choose the order of an autoregressive model, fit it, and print its coefficients.

    A cube is averaged over its bands. A series is centred, and --out also plots its PACF.
    """
    from levar.io.read.series_file import holds_series, read_series
    from levar.workflow import modelling
    from levar.workflow.exporting import safe_name
    from levar.workflow.inputs import Input

    options: dict[str, Any] = {
        "order": parsed("order", order),
        "max_order": parsed("max_order", max_order, like="order"),
        "support": parsed("support", support.lower()),
        "method": method.lower(),
        "sample_size": sample_size,
        "epsilon": epsilon,
        "delta": delta,
        "rng": as_integer(seed, "--seed"),
    } | ({"criterion": criterion.lower()} if criterion else {})
    is_series = holds_series(file)  # whose PACF takes --max-order and --sample-size in any case
    if order is not None:
        choosing = {"criterion": criterion, "max_order": None if is_series else max_order}
        _refuse(choosing, "--order leaves no order to choose")
    if options["method"] == "ols":
        size = None if is_series else sample_size
        _refuse({"sample_size": size, "epsilon": epsilon, "delta": delta}, "ols draws no sample")
    if is_series:
        _refuse(flags | {"region_file": region_file}, f"{file.name} is a series")
        series = read_series(file, column=column, decimal=decimal)
        notes = series.notes
        georeference = None
        name = safe_name(f"{file.stem}_{series.column}" if column and series.column else file.stem)
    else:
        _refuse({"column": column, "decimal": decimal}, f"{file.name} is an image")
        recipe = build_recipe(flags, None, no_truth=True)
        scene, region = Input(file, region=region_file).read(recipe)
        notes = scene.notes
        georeference = scene.georeference
        name = safe_name(scene.name)
    if out is not None and not overwrite:
        refuse_existing(modelling.model_files(out, name))

    with progress_bar("Fitting"):
        if is_series:
            found = modelling.model_series(series.values, **options)
        else:
            found = modelling.model_scene(scene, recipe, mask=region, **options)
    say("\n".join([*notes, found.summary()]))
    if out is not None:
        with progress_bar("Writing"):
            written = modelling.save_model(
                found, out, name, georeference=georeference, overwrite=overwrite
            )
        say(f"\nWrote {', '.join(path.name for path in written)} in {out}.")
    elif is_series:
        say("\nAdd --out DIR for the PACF plot, the tables and the residuals.")


def _refuse(options: dict[str, Any], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{reason}, so --{name.replace('_', '-')} does not apply.")
