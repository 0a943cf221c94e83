"""Pictures of fitted models, for files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from levar.io.write.figures import new_figure, save_figure

if TYPE_CHECKING:
    from levar.models.lsar import Lags, SeriesFit
    from levar.models.model import Model
    from levar.models.selection import Selection

_ACCENT = "#e8590c"
_INCHES = (11, 4.6)


def write_pacf(path: Path, found: SeriesFit, title: str) -> None:
    """Draw the exact PACF beside LSAR's. `path` should be a draft."""
    figure = new_figure(title, _INCHES, 120)
    exact, sampled = figure.subplots(1, 2, sharey=True)
    draw_pacf(exact, found.exact, "Exact")
    draw_pacf(sampled, found, f"LSAR, {found.sample_size:,} rows a lag")
    save_figure(figure, path)


def draw_pacf(plot: Any, lags: Lags, title: str) -> None:
    pacf = lags.pacf[1:]
    plot.axhspan(-lags.band, lags.band, color=_ACCENT, alpha=0.3, linewidth=0)
    plot.vlines(np.arange(len(pacf)) + 1, 0, pacf)
    plot.axvline(lags.order + 0.5, color=_ACCENT, linestyle=":")
    plot.set_title(f"{title}: order {lags.order}")
    plot.set(xlabel="Lag (shaded: taken for zero)", ylabel="Partial autocorrelation")
    plot.locator_params("x", integer=True)


def write_image_model(path: Path, model: Model, selection: Selection | None, title: str) -> None:
    """Draw the orders as a heat map, if they were compared, and the kernel."""
    figure = new_figure(title, _INCHES, 120)
    plots = figure.subplots(1, 1 + (selection is not None), squeeze=False)[0]
    if selection is not None:
        name = selection.criterion.upper()
        plots[0].imshow(selection.standing, "viridis_r", clim=(0, 1))
        plots[0].plot(*selection.order[::-1], "o", color=_ACCENT)
        plots[0].set(title=f"{name}: brighter is better", xlabel="q (columns)", ylabel="p (rows)")
    kernel = model.as_kernel(model.coefficients)
    (p, q) = model.order
    limit = np.abs(model.coefficients).max() or 1
    extent = (-q - 0.5, q + 0.5, p + 0.5, -p - 0.5)
    figure.colorbar(plots[-1].imshow(kernel, "coolwarm", clim=(-limit, limit), extent=extent))
    plots[-1].plot(*model.offsets[model.significant].T[::-1], "k.")
    (top, left) = model.offsets.min(axis=0)
    (bottom, right) = model.offsets.max(axis=0)
    plots[-1].set(
        title="Coefficients" + "; a dot marks p < 0.05" * model.causal,
        xlabel="Column offset",
        ylabel="Row offset",
        xlim=(min(left, 0) - 0.5, max(right, 0) + 0.5),
        ylim=(max(bottom, 0) + 0.5, min(top, 0) - 0.5),
    )
    for plot in plots:
        plot.locator_params(integer=True, min_n_ticks=1)
    save_figure(figure, path)
