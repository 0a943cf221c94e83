"""Pictures of a result: the image in colour with numbered outlines, chips, and the overview."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from levar.colour import Picture
from levar.io.write.figures import new_figure, save_figure
from levar.io.write.maps import strips
from levar.objects.chips import OUTLINE, chips
from levar.objects.runs import locate
from levar.scene import Scene

if TYPE_CHECKING:
    from levar import Curve, Segmentation

_REGION_OUTLINE = (255, 255, 0)
NUMBERED = 60  # the highest objects; more numbers would hide the image
CHIP = 64
_OVERVIEW_SIDE = 900
_GAP = 8
_ROC_SIDE = 520
_BAR_SHARE = 0.25  # of the picture's width, that the scale bar takes at most
_ONE_FIGURE_AT_A_TIME = threading.Lock()  # Matplotlib is not safe on several threads


@dataclass(frozen=True)
class _Sheet:
    """How an image is drawn in about `side` x `side` pixels. A long strip is cut into pieces."""

    shape: tuple[int, ...]
    side: int

    @property
    def step(self) -> int:
        return max(math.ceil(math.sqrt(math.prod(self.shape)) / self.side - 0.25), 1)

    @property
    def zoom(self) -> int:
        return max(int(self.side / math.sqrt(math.prod(self.shape))), 1)

    def zoomed(self, thinned: np.ndarray) -> np.ndarray:
        return thinned.repeat(self.zoom, 0).repeat(self.zoom, 1)

    def folded(self, image: np.ndarray, blank: float) -> np.ndarray:
        """The pieces in reading order: side by side for a tall strip, else one below another."""
        if image.shape[0] > 3 * image.shape[1]:
            return self.folded(image.swapaxes(0, 1), blank).swapaxes(0, 1)
        height, width, *colours = image.shape
        if width <= 3 * height:
            return image
        length = math.ceil(width / round(math.sqrt(width / height)))
        starts = range(0, width, length)
        sheet = np.full((len(starts), height + _GAP, length, *colours), blank, image.dtype)
        for piece, start in zip(sheet, starts, strict=True):
            piece[:height, : width - start] = image[:, start : start + length]
        return sheet.reshape(-1, length, *colours)[:-_GAP]


def shown_plane(found: Segmentation) -> int:
    """The plane of a stack that is pictured: that of the highest object."""
    return int(found.table["plane"][found.kept][0]) if found.score.ndim > 2 and found.count else 0


def outlined(
    scene: Scene | None, found: Segmentation, side: int, *, with_region: bool = False
) -> np.ndarray:
    """The image in colour, with the objects that count outlined and numbered.

    `with_region` also draws a line round what was scored, such as the skin.
    """
    from PIL import Image, ImageDraw, ImageFont

    sheet = _Sheet(found.score.shape[-2:], side)
    plane = shown_plane(found)
    thinned = _picture(scene, found, plane)[:: sheet.step, :: sheet.step]
    inside = _widened(sheet.zoomed(_flagged(found, plane, sheet.step)), 2)
    pixels = sheet.zoomed(thinned)
    if with_region:
        scores = np.asarray(_score_of(found, plane)[:: sheet.step, :: sheet.step])
        unscored = sheet.zoomed(np.isnan(scores))
        pixels[_widened(unscored, 1) & ~unscored] = _REGION_OUTLINE
    pixels[_widened(inside, 2) & ~inside] = OUTLINE

    image = Image.fromarray(pixels)
    font = ImageFont.load_default(side // 50)
    pen = ImageDraw.Draw(image)
    scale = sheet.zoom / sheet.step
    here = found.kept & (found.table["plane"] == plane if found.score.ndim > 2 else True)
    for row in found.table[here][:NUMBERED][::-1]:
        text = str(row["label"])
        radius = math.sqrt(row["area"] / math.pi) * scale + 3
        x = min((row["col"] + 0.5) * scale + radius, image.width - font.getlength(text) - 2)
        y = max((row["row"] + 0.5) * scale - radius, 16)
        pen.text((x, y), text, "white", font, "ls", stroke_width=2, stroke_fill="black")
    return sheet.folded(np.asarray(image), 255)


def chip_strip(scene: Scene | None, found: Segmentation, labels: list[int]) -> np.ndarray:
    """A close-up of each of these objects, side by side."""
    pictures_of = cache(lambda plane: [_picture(scene, found, plane)])
    return np.hstack(chips(pictures_of, found, labels, CHIP))


def write_overview(
    file: Path | BinaryIO,
    scene: Scene | None,
    found: Segmentation,
    curves: dict[str, Curve],
    title: str,
    pixel_size: float | None,
) -> None:
    """Draw the objects with a scale bar, the score and each ROC curve as a PNG.

    A path should be a draft. `pixel_size` is in mm.
    """
    with _ONE_FIGURE_AT_A_TIME:
        save_figure(_overview(scene, found, curves, title, pixel_size), file)


def _overview(
    scene: Scene | None,
    found: Segmentation,
    curves: dict[str, Curve],
    title: str,
    pixel_size: float | None,
) -> Any:
    sheet = _Sheet(found.score.shape[-2:], _OVERVIEW_SIDE)
    objects = outlined(scene, found, _OVERVIEW_SIDE)
    peaks = _pooled(_score_of(found, shown_plane(found)), sheet.step)
    typical = np.nanmedian(peaks) if np.isfinite(peaks).any() else 0
    height, width = objects.shape[:2]
    across = 2 * width + 170 + (_ROC_SIDE + 110) * bool(curves)
    down = max(height, _ROC_SIDE) + 150
    figure = new_figure(title, (across / 128, down / 128), 128)
    figure.set_layout_engine("none")  # so that each pixel of the picture is one of the file

    def panel(left: int, wide: int, high: int, **look: Any) -> Any:
        box = left / across, (down - 85 - high) / down, wide / across, high / down
        return figure.add_axes(box, **look)

    bare: dict[str, Any] = {"xticks": [], "yticks": []}
    picture = panel(20, width, height, title="Objects", **bare)
    picture.imshow(objects, interpolation="none")
    pixel_width, unit = _pixel_width(scene, pixel_size)
    _draw_scale_bar(picture, width, pixel_width * sheet.step / sheet.zoom, unit)
    limits = typical, max(found.threshold + abs(found.threshold - typical) / 2, typical + 1e-12)
    score = sheet.folded(sheet.zoomed(peaks.astype(np.float32)), np.nan)
    plot = panel(width + 40, width, height, title="Score", **bare)
    shown = plot.imshow(score, "magma", clim=limits, interpolation="none")
    figure.colorbar(shown, panel(2 * width + 55, 18, _ROC_SIDE))
    if curves:
        _draw_roc(panel(2 * width + 250, _ROC_SIDE, _ROC_SIDE), curves, found.threshold)
    return figure


def _pixel_width(scene: Scene | None, pixel_size: float | None) -> tuple[float, str]:
    """The width of a pixel and its unit. On a map it is that of the middle pixel."""
    if pixel_size:
        return pixel_size, "mm"
    if scene is not None and scene.georeference is not None:
        row, col = np.array(scene.shape) // 2
        if (places := scene.georeference.lonlat([row, row], [col - 1, col])) is not None:
            from pyproj import Geod

            if (metres := Geod(ellps="WGS84").line_length(*places)) > 0:
                return metres, "m"
    return 1, "px"


def _draw_scale_bar(plot: Any, width: int, dot: float, unit: str) -> None:
    """A bar of a round length under a picture of `width` dots, each of which is `dot` units."""
    from matplotlib.transforms import offset_copy

    most = _BAR_SHARE * width * dot
    decade = 10 ** math.floor(math.log10(most))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= most)
    end = length / dot / width
    under = offset_copy(plot.transAxes, plot.figure, y=-10, units="points")
    plot.plot([0, end], [0, 0], "k", lw=3, solid_capstyle="butt", transform=under, clip_on=False)
    plot.text(end, 0, f"  {length:,g} {unit}", va="center", transform=under)


def _score_of(found: Segmentation, plane: int) -> Any:
    return found.score[np.unravel_index(plane, found.score.shape[:-2])]


def _picture(scene: Scene | None, found: Segmentation, plane: int) -> Picture:
    """Without the image, the score stands in for it."""
    if scene is None or (*scene.stacked, *scene.shape) != found.score.shape:
        return Picture.of(Scene(_score_of(found, plane)))
    return Picture.of(scene.plane_at(plane))


def _flagged(found: Segmentation, plane: int, step: int) -> np.ndarray:
    """The squares of side `step` that hold a flagged pixel. It comes from the runs, unread."""
    planes, rows, columns = locate(found.runs.starts)
    chosen = found.kept[found.run_rows] & (planes == plane)
    height, width = (math.ceil(side / step) for side in found.score.shape[-2:])
    edges = np.zeros((height, width + 1), np.int32)
    for column, sign in ((columns // step, 1), (-(-(columns + found.runs.lengths) // step), -1)):
        np.add.at(edges, (rows[chosen] // step, column[chosen]), sign)
    return edges.cumsum(axis=1)[:, :-1] > 0


def _widened(mask: np.ndarray, pixels: int) -> np.ndarray:
    for _ in range(pixels):
        p = np.pad(mask, 1)
        mask = mask | p[:-2, 1:-1] | p[2:, 1:-1] | p[1:-1, :-2] | p[1:-1, 2:]
    return mask


def _pooled(score: Any, step: int) -> np.ndarray:
    """The largest value in each square of side `step`, so that no small object is lost."""
    pooled = []
    for _, strip in strips(score, step):
        for axis in (0, 1):
            strip = np.fmax.reduceat(strip, np.arange(0, strip.shape[axis], step), axis)
        pooled.append(strip)
    return np.vstack(pooled)


def _draw_roc(plot: Any, curves: dict[str, Curve], threshold: float) -> None:
    for name, curve in curves.items():
        thinned = curve.thinned(2000)
        label = f"{name}AUC {curve.auc:.4f}, AP {curve.average_precision:.3f}"
        plot.plot(thinned.fpr, thinned.tpr, label=label)
    plot.plot(*next(iter(curves.values())).at(threshold), "o", c="#ff2d55", label="the threshold")
    plot.plot([0, 1], [0, 1], ":", color="grey")
    plot.set(title="ROC", xlabel="False-alarm rate", ylabel="Detection rate", aspect="equal")
    plot.legend(loc="lower right")
