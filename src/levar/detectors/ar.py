"""`ar`: the pooled leverage of one image, under a 2D autoregressive model."""

from levar.detectors import Scored
from levar.detectors.pooled import pooled_leverage
from levar.engine.field import Field
from levar.progress import Progress
from levar.recipe import Recipe


def score(field: Field, recipe: Recipe, progress: Progress) -> Scored:
    return pooled_leverage(field, recipe, progress)
