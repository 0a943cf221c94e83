"""`var`: pooled leverage of a 2D vector autoregression on the first principal components."""

from levar.detectors import Scored
from levar.detectors.components import principal_components
from levar.detectors.pooled import pooled_leverage
from levar.engine.channels import spectra_of
from levar.engine.field import Field
from levar.progress import Progress, part
from levar.recipe import Recipe


def score(field: Field, recipe: Recipe, progress: Progress) -> Scored:
    principal = principal_components(spectra_of(field), recipe.components, part(progress, 0, 0.25))
    planes = principal.of(field, part(progress, 0.25, 0.4))
    return pooled_leverage(Field(planes), recipe, part(progress, 0.4, 1))
