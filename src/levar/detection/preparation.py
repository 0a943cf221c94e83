"""The one preparation of a scene: which bands and pixels count, and what their values mean.

Detectors, teaching and `find_region` all start from what `prepare` gives.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from levar.bands import asked_bands, choose_bands
from levar.base.arrays import Array, both, is_dask
from levar.blocks.chunks import keep, loaded_if_small
from levar.blocks.field import Field
from levar.blocks.lazy import count_in, loaded
from levar.coverage import may_lack_data
from levar.detection.flaws.average import band_weights, weighted_mean
from levar.detection.flaws.findings import Flaws
from levar.detection.flaws.survey import survey
from levar.detection.region import automatic_region, shrink
from levar.engine.channels import channel_mean
from levar.photograph import Encoding, encoding_of, is_photograph
from levar.recipe.settings import DETECTORS, Recipe
from levar.scene import Scene


@dataclass(frozen=True, eq=False)
class Prepared:
    """One image or cube, ready to be scored.

    Attributes
    ----------
    scene
        As it was given.
    bands
        The indices of the scene's bands that count.
    field
        Those bands, mended, and masked to the pixels that count.
    flaws
        What was left out or mended, and why.
    known_mean
        The mean of the field's bands, where the survey has it already.
    """

    scene: Scene
    bands: np.ndarray
    field: Field
    flaws: Flaws
    known_mean: Array | None = None

    @property
    def in_colour(self) -> bool:
        """Whether the field's first three channels are a photograph's red, green and blue."""
        return is_photograph(self.scene) and self.bands[:3].tolist() == [0, 1, 2]

    @cached_property
    def encoding(self) -> Encoding:
        return encoding_of(self.scene)

    @cached_property
    def mean(self) -> Array:
        """(row, col): the mean of the bands. Outside the field's mask it may be anything."""
        return keep(channel_mean(self.field)) if self.known_mean is None else self.known_mean

    @property
    def scored(self) -> Array:
        """(row, col): True for the pixels that get a score."""
        if may_lack_data(self.field.data, self.field.nodata):
            return both(self.field.mask, ~np.isnan(self.mean))
        return np.ones(self.field.shape, bool) if self.field.mask is None else self.field.mask

    def averaged(self, balanced: bool) -> "Prepared":
        """With the mean of the bands as its field. If `balanced`, none may take that over."""
        if self.field.channels == 1:
            return self
        weights = band_weights(self.field) if balanced else np.ones(self.field.channels)
        flaws = replace(
            self.flaws,
            noisy_bands=tuple(self.bands[weights == 0].tolist()),
            rescaled_bands=tuple(self.bands[(weights > 0) & (weights < 1)].tolist()),
        )
        mean = weighted_mean(self.field, weights) if (weights < 1).any() else self.mean
        field = _loaded_like(self.scene, Field.of(mean, self.field.mask))
        return Prepared(self.scene, self.bands, field, flaws)


def prepare(scene: Scene, recipe: Recipe) -> Prepared:
    """Choose the bands, find and mend the flaws, and then find the recipe's region.

    `scene` is one image or cube from `as_scene`, and holds any region that the user gave.
    """
    bands = choose_bands(scene, recipe)
    field = scene.field(bands)
    if not (DETECTORS[recipe.detector].band_mean and recipe.region == "all"):
        field = _loaded_like(scene, field)
    flaws = Flaws(field.pixels)
    valid = count_in(replace(field, mask=scene.declared_valid))
    flaws.leave_out("not valid", field.pixels - valid)
    flaws.leave_out("outside", valid - count_in(field))
    guards = {name: bool(recipe.in_force(name)) for name in ("fill_guard", "repair")}
    surveyed = survey(field, bands, flaws, **guards)
    flaws.empty_bands = tuple(np.setdiff1d(asked_bands(scene, recipe), surveyed.bands).tolist())
    field = surveyed.field
    if not DETECTORS[recipe.detector].band_mean or field.channels == 1:
        field = _loaded_like(scene, field)
    prepared = Prepared(scene, surveyed.bands, field, flaws, surveyed.mean)

    region = scene.region
    if recipe.region != "all":
        found = automatic_region(scene, field, recipe, prepared.encoding)
        region = both(region, found)
        prepared = _within(prepared, region, recipe.region)
    if recipe.margin and region is not None:
        prepared = _within(prepared, shrink(region, recipe.margin), "margin")
    return prepared


def _within(prepared: Prepared, region: Array, reason: str) -> Prepared:
    prepared.flaws.leave_out(reason, loaded(prepared.scored & ~region).sum())
    field = prepared.field
    # A plain field, since the survey's sample may lie mostly outside the region.
    field = Field(field.data, field.mask, field.nodata, field.bands, field.wavelengths)
    return replace(prepared, field=field.within(region))


def _loaded_like(scene: Scene, field: Field) -> Field:
    """In memory, unless it is large or the user gave a Dask array."""
    return field if is_dask(scene.data) else loaded_if_small(field)
