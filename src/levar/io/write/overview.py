"""A picture of a result at a glance: the image, the score, the outlines and the ROC."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from levar.base.arrays import Array
from levar.io.write.figures import new_figure, save_figure
from levar.io.write.maps import strips

if TYPE_CHECKING:
    from levar import Curve

SIDE = 560  # a larger map is pooled to at most this, so that every pixel of it is drawn
_OUTLINE = "#ff2d55"


def write_overview(
    path: Path,
    image: Array | None,
    score: Array,
    mask: Array,
    *,
    curve: Curve | None,
    threshold: float,
    title: str,
) -> None:
    """Draw a PNG at `path`, which should be a draft. A stack is shown by its maximum."""
    rows, columns = score.shape[-2:]
    step = math.ceil(max(rows, columns) / SIDE)
    peaks, flagged = _pooled(score, step), _pooled(mask, step) > 0
    ground = peaks if image is None else _pooled(image, step)
    panels = ["Image"] * (image is not None) + ["Score", "Objects"] + ["ROC"] * (curve is not None)
    figure = new_figure(title, (5.2 * len(panels), 5.8), 140)
    axes = dict(zip(panels, figure.subplots(1, len(panels)), strict=True))

    def show(panel: str, values: np.ndarray, colours: str, low: float, high: float) -> Any:
        finite = values[np.isfinite(values)]
        limits = np.percentile(finite, [low, high]) if finite.size else (0, 1)
        height, width = (step * side for side in values.shape)
        extent = (-0.5, width - 0.5, height - 0.5, -0.5)
        return axes[panel].imshow(values, colours, clim=limits, extent=extent, interpolation="none")

    if image is not None:
        show("Image", ground, "gray", 1, 99)
    figure.colorbar(show("Score", peaks, "magma", 0, 99.9), shrink=0.8)
    show("Objects", ground, "gray", 1, 99)
    axes["Objects"].plot(*_outlines(flagged, step), color=_OUTLINE, linewidth=1.2)
    if curve is not None:
        _draw_roc(axes["ROC"], curve, threshold)
    for panel, plot in axes.items():
        plot.set_title(panel)
    save_figure(figure, path)


def _pooled(array: Array, step: int) -> np.ndarray:
    """The largest value in each square of side `step`, so that no small object is lost."""
    pooled = np.full([math.ceil(side / step) for side in array.shape[-2:]], np.nan)
    for index, strip in strips(array, step):
        for axis in (0, 1):
            strip = np.fmax.reduceat(strip, np.arange(0, strip.shape[axis], step), axis)
        rows = pooled[index[-1].start // step :][: len(strip)]
        np.fmax(rows, strip, out=rows)
    return pooled


def _outlines(flagged: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """x and y of the pixel edges around what is flagged, with NaN between the edges."""
    padded = np.pad(flagged, 1)
    row, col = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    across = np.array([[col, col + 1, col * np.nan], [row, row, row]])
    row, col = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    down = np.array([[col, col, col * np.nan], [row, row + 1, row]])
    x, y = np.concatenate([across, down], axis=2) * step - 0.5
    return x.T.ravel(), y.T.ravel()


def _draw_roc(plot: Any, curve: Curve, threshold: float) -> None:
    thinned = curve.thinned(2000)
    label = f"AUC {curve.auc:.4f}, average precision {curve.average_precision:.3f}"
    plot.plot(thinned.fpr, thinned.tpr, label=label)
    plot.plot(*curve.at(threshold), "o", color=_OUTLINE, label="the threshold")
    plot.plot([0, 1], [0, 1], ":", color="grey")
    plot.set(xlabel="False-alarm rate", ylabel="Detection rate", aspect="equal")
    plot.legend(loc="lower right")
