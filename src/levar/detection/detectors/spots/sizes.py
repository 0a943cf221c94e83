"""How large a millimetre is in an image, and which widths of spots are sought."""

import math
from dataclasses import dataclass, replace

from levar.blocks.lazy import count_in
from levar.detection.preparation import Prepared
from levar.detection.skin.region import find_skin
from levar.recipe.settings import Recipe

_NARROWEST_MM = 1.0
_WIDEST_MM = 30.0
_SKIN_SIDE_MM = 160  # with no scale, the skin is taken to be as large as a face with its neck
_FINEST = 2  # in pixels: nothing narrower is told from noise
_MOST_FINER = 4  # the search starts at most so many times below the narrowest width sought
_PUNCTA = (0.0028, 0.05)  # the default widths of glowing spots, as shares of the image's side
_WIDEST_PUNCTA = 24  # in pixels, at least


@dataclass(frozen=True)
class Sizes:
    """All in pixels. The search starts at one `millimetre`.

    With no scale, that is the narrowest width asked for, or else a guess from the skin's area.
    """

    millimetre: float
    narrowest: float
    widest: float

    @property
    def searched(self) -> tuple[float, float]:
        """With a scale, 1 to 30 mm are searched anyway, so choosing among them changes no score."""
        return self.millimetre, max(self.widest, _WIDEST_MM * self.millimetre)


def sizes_of(recipe: Recipe, area: int, shape: tuple[int, ...], glowing: bool = False) -> Sizes:
    """For an image of this `shape`, in which the skin has this `area`."""
    scale = recipe.pixel_size
    guess = max(math.sqrt(area) / _SKIN_SIDE_MM, 1)
    millimetre = guess if scale is None else 1 / scale
    if recipe.widths is not None:
        narrowest, widest = (width / (scale or 1) for width in recipe.widths)
        millimetre = narrowest if scale is None else millimetre
    elif glowing:
        narrowest, widest = (share * math.sqrt(math.prod(shape)) for share in _PUNCTA)
        widest = max(widest, _WIDEST_PUNCTA)
    else:
        narrowest = max(_NARROWEST_MM * millimetre, _FINEST)
        widest = _WIDEST_MM * millimetre
    if widest < 2 or narrowest > min(shape):
        raise ValueError(
            f"Spots {narrowest:.3g} to {widest:.3g} pixels wide cannot be found in an image of "
            f"shape {shape}. Check the widths and the pixel size."
        )
    millimetre = min(max(millimetre, narrowest / _MOST_FINER), narrowest)
    return Sizes(max(millimetre, 0.5), narrowest, min(widest, max(shape)))


def skin_area(prepared: Prepared, recipe: Recipe) -> int:
    """In pixels. That of a whole photograph, so that a drawn region changes no guess of scale."""
    area = count_in(prepared.field)
    is_guessed = recipe.pixel_size is None and recipe.widths is None
    if prepared.in_colour and prepared.scene.region is not None and is_guessed:
        whole = replace(prepared.field, mask=prepared.scene.declared_valid)
        area = max(area, int(find_skin(prepared.scene, whole, prepared.encoding).sum()))
    return area
