"""`rx`: the squared Mahalanobis distance of each spectrum from the scene's mean.

That is the leverage of the centred spectra. Its unit is its mean over the scene.
"""

from levar.detection.detectors import Scored
from levar.detection.detectors.ar import TOLERANCE, chi_square_threshold
from levar.detection.preparation import Prepared
from levar.engine.channels import spectra_of
from levar.engine.scoring import fit_design, leverage_map
from levar.recipe.settings import Recipe

_TAIL = 1e-6
# With many bands the chi-square limit nears 1, but real backgrounds have far longer tails.
_LEAST_THRESHOLD = 2.5


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    fit = fit_design(spectra_of(prepared.field), tolerance=10 * TOLERANCE)
    threshold = max(chi_square_threshold(fit.factor.rank, _TAIL), _LEAST_THRESHOLD)
    return Scored(leverage_map(fit, unit=fit.unit), threshold)
