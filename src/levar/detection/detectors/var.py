"""`var`: pooled leverage of a 2D vector autoregression on the first principal components."""

from levar.blocks.field import Field
from levar.detection.detectors import Scored
from levar.detection.detectors.ar import pooled_leverage
from levar.detection.detectors.components import principal_components
from levar.recipe.settings import Recipe


def score(field: Field, recipe: Recipe) -> Scored:
    planes = principal_components(field, recipe.components).of(field)
    return pooled_leverage(Field(planes), recipe)
