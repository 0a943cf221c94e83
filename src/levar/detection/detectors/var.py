"""`var`: pooled leverage of a 2D vector autoregression on the first principal components."""

from levar.blocks.field import Field
from levar.detection.background.components import principal_components
from levar.detection.detectors import Scored
from levar.detection.detectors.ar import pooled_leverage
from levar.detection.preparation import Prepared
from levar.engine.channels import project, spectra_of
from levar.recipe.settings import Recipe


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    field = prepared.field
    components = principal_components(field, recipe.components)
    planes = project(spectra_of(field), components.centre, components.matrix)
    return pooled_leverage(Field(planes), recipe)
