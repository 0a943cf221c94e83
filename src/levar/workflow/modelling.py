"""Choosing an order, fitting it and saving the result: what `levar fit` and the dock share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import atomic
from levar.base.arrays import Array
from levar.engine.support import Order, Support, offsets_of
from levar.georeference import Georeference
from levar.io.write import model_plots
from levar.io.write.maps import write_map
from levar.io.write.tables import write_csv
from levar.models.draws import Estimator
from levar.models.fitting import fit, modelled_array
from levar.models.lsar import SeriesFit, lsar
from levar.models.model import Model
from levar.models.selection import Selection, select_order
from levar.recipe.settings import Recipe
from levar.scene import Scene

USUAL_MAX_ORDER = 7
_ENDINGS = (
    *("_model.txt", "_coefficients.csv", "_orders.csv", "_pacf.csv", "_pacf.png", "_model.png"),
    *("_residuals.npy", "_residuals.tif"),
)


@dataclass(frozen=True, eq=False)
class Modelled:
    """A model, and what chose its order. Where that was order 0, the model has order 1."""

    model: Model
    selection: Selection | None = None
    lags: SeriesFit | None = None

    def summary(self) -> str:
        parts = [self.lags and self.lags.headline(), self.selection, self.model]
        return "\n\n".join(str(each) for each in parts if each)


def model_array(
    array: Array,
    *,
    order: Order | None = None,
    max_order: Order | None = None,
    support: Support = "causal",
    criterion: str = "bic",
    **options: Any,
) -> Modelled:
    """Fit `order`, or else the best one up to `max_order`. `options` are those of `fit`."""
    selection = None
    if order is None and isinstance(support, str):
        if max_order is None:
            max_order = [min(USUAL_MAX_ORDER, (side + 3) // 5) for side in array.shape]
        selection = select_order(array, max_order, support=support, criterion=criterion, **options)
        lowest = [min(side - 1, 1) for side in selection.scores.shape]
        order = selection.order if any(selection.order) else lowest
    order = 1 if order is None else order  # a list of offsets has no use for it
    return Modelled(fit(array, order, support=support, **options), selection)


def model_scene(scene: Scene, recipe: Recipe, *, method: str = "ols", **options: Any) -> Modelled:
    """`model_array` on the mean of the recipe's bands."""
    image = modelled_array(scene, Estimator(method), recipe)
    return model_array(image, method=method, **options)


def model_series(
    series: np.ndarray,
    *,
    order: Order | None = None,
    max_order: Any = None,
    criterion: str | None = None,
    **options: Any,
) -> Modelled:
    """Run LSAR, then fit the centred series. The PACF chooses the order, unless told otherwise."""
    if order is not None:
        offsets_of(options.get("support", "causal"), order, 1)  # refused before the long part
    sample = {name: options.get(name) for name in ("sample_size", "rng")}
    lags = lsar(series, max_order, **sample)
    if options.get("method", "ols") == "ols":
        options.pop("sample_size", None)  # it was for LSAR alone
    if order is None and criterion is None:
        order = max(lags.order, 1)
    found = model_array(
        lags.centred,
        order=order,
        max_order=len(lags.pacf) - 1,
        criterion=criterion or "bic",
        **options,
    )
    return Modelled(found.model, found.selection, lags)


def model_files(folder: Path, name: str) -> list[Path]:
    """Every file that `save_model` may write or replace."""
    return [folder / f"{name}{ending}" for ending in _ENDINGS]


def save_model(
    found: Modelled,
    folder: Path,
    name: str,
    *,
    georeference: Georeference | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write the summary, the tables, a picture and the residuals: all of them, or none."""
    own = model_files(folder, name)
    model = found.model
    if not overwrite:
        atomic.refuse_existing(own)
    stale = [path.name for path in own] if overwrite else []
    with atomic.together(folder, overwrite=overwrite, stale=stale) as drafts:
        (drafts / f"{name}_model.txt").write_text(found.summary() + "\n", "utf-8")
        write_csv(drafts / f"{name}_coefficients.csv", _coefficient_columns(model), exact=True)
        if found.selection is not None:
            write_csv(drafts / f"{name}_orders.csv", _order_columns(found.selection.table))
        if found.lags is None:
            model_plots.write_image_model(
                drafts / f"{name}_model.png", model, found.selection, name
            )
            residuals = model.residuals.astype(np.float32)
            path = drafts / f"{name}_residuals.tif"
            write_map(path, residuals, nodata=np.nan, georeference=georeference)
        else:
            write_csv(drafts / f"{name}_pacf.csv", _pacf_columns(found.lags))
            model_plots.write_pacf(drafts / f"{name}_pacf.png", found.lags, name)
            np.save(drafts / f"{name}_residuals.npy", model.residuals)
    return [path for path in own if path.exists()]


def _coefficient_columns(model: Model) -> dict[str, Any]:
    offsets = model.offsets.T
    place = {"lag": -offsets[0]} if len(offsets) == 1 else {"row": offsets[0], "col": offsets[1]}
    return place | {
        "coefficient": model.coefficients,
        "standard_error": model.standard_errors,
        "t": model.t_values,
        "p": model.p_values,
    }


def _order_columns(table: np.ndarray) -> dict[str, Any]:
    orders = dict(zip("pq", table["order"].T, strict=False))
    return orders | {name: table[name] for name in (table.dtype.names or ())[1:]}


def _pacf_columns(lags: SeriesFit) -> dict[str, Any]:
    count = len(lags.pacf)
    return {
        "lag": np.arange(count),
        "pacf": lags.pacf,
        "band": np.full(count, lags.band),
        "exact_pacf": lags.exact.pacf,
        "exact_band": np.full(count, lags.exact.band),
    }
