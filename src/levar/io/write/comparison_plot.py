"""The figure of a comparison: each detector's mean curves, above the maps of a few images."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from levar.base.points import is_points
from levar.evaluation.curves import Curve
from levar.io.write.figures import new_figure, save_figure

_MAP_INCHES = 2.6


class Maps(NamedTuple):
    """The truth of one image of `shape` and each detector's score, which may be coarser."""

    name: str
    shape: tuple[int, int]
    truth: np.ndarray
    scores: dict[str, np.ndarray]


def draw_comparison(path: Path, curves: dict[str, list[Curve]], images: list[Maps]) -> None:
    """Draw a PNG at `path`, which should be a draft."""
    heights = [_MAP_INCHES * np.clip(np.divide(*image.shape), 0.3, 2) + 0.3 for image in images]
    width = max(_MAP_INCHES * (len(curves) + 1), 10)
    tops = [4.2] * any(curves.values())  # points give no curves
    figure = new_figure("Detectors compared", (width, 0.3 + sum(tops + heights)), 130)
    figure.set_layout_engine("constrained")
    rows = []
    if tops or images:
        rows = list(np.ravel(figure.subfigures(len(tops + heights), height_ratios=tops + heights)))
    if tops:
        _draw_curves(curves, *rows.pop(0).subplots(1, 2))
    for row, image in zip(rows, images, strict=True):
        _draw_maps(row.subplots(1, len(curves) + 1), image)
    save_figure(figure, path)


def _draw_curves(curves: dict[str, list[Curve]], roc: Any, precision: Any) -> None:
    most = max(curve.negatives for each in curves.values() for curve in each)
    rates = np.geomspace(1 / most, 1, 300)
    recalls = np.linspace(0.002, 1, 300)
    lines = []
    labels = []
    for number, (name, each) in enumerate(curves.items()):
        if each:
            found = [c.tpr[np.searchsorted(c.fpr, rates, "right") - 1] for c in each]
            right = [np.append(c.precision, 0)[np.searchsorted(c.tpr, recalls)] for c in each]
            lines += roc.semilogx(rates, np.mean(found, axis=0), color=f"C{number}")
            precision.plot(recalls, np.mean(right, axis=0), color=f"C{number}")
            auc, average = np.mean([(c.auc, c.average_precision) for c in each], axis=0)
            labels.append(f"{name}: AUC {auc:.4f}, AP {average:.3f}")
    roc.set(xlabel="False-alarm rate", ylabel="Detection rate", ylim=(0, 1.02), title="Mean ROC")
    precision.set(xlabel="Recall", ylabel="Precision", ylim=(0, 1.02), title="Mean precision")
    for text in roc.legend(lines, labels, loc="best", fontsize="small").get_texts():
        text.set_parse_math(False)


def _draw_maps(plots: np.ndarray, image: Maps) -> None:
    extent = -0.5, image.shape[1] - 0.5, image.shape[0] - 0.5, -0.5
    marked = np.zeros((1, 1)) if is_points(image.truth) else image.truth
    plots[0].imshow(marked, "gray", clim=(0, 1), extent=extent)
    if is_points(image.truth):
        plots[0].plot(*image.truth.T[::-1], "w+")
    for plot, score in zip(plots[1:], image.scores.values(), strict=True):
        finite = score[np.isfinite(score)]
        limits = np.percentile(finite, [1, 99.9]) if finite.size else (0, 1)
        plot.imshow(score, "magma", clim=limits, extent=extent)
    for plot, title in zip(plots, [image.name, *image.scores], strict=True):
        plot.set_title(title, parse_math=False, fontsize="medium")
        plot.set(xticks=[], yticks=[])
    plots[0].set_ylabel("Truth")
