"""Find small anomalies in images and hyperspectral cubes by autoregressive leverage.

>>> import levar
>>> scene = levar.samples.airfield()
>>> found = levar.segment(levar.detect(scene))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported when it is first used, so that `import levar` costs nothing.
_HOMES = {
    "Detection": "levar.detection.result",
    "detect": "levar.detection.run",
    "DETECTORS": "levar.detectors",
    "leverage": "levar.engine.api",
    "agreement": "levar.objects.agreement",
    "Curve": "levar.scores.curves",
    "roc": "levar.scores.curves",
    "study_threshold": "levar.objects.study",
    "AmbiguousFileError": "levar.io.choices",
    "join": "levar.io.joining",
    "read": "levar.io.reading",
    "read_truth": "levar.io.reading",
    "Model": "levar.models.fitting",
    "fit": "levar.models.fitting",
    "select_order": "levar.models.selection",
    "lsar": "levar.models.series",
    "simulate": "levar.models.simulation",
    "Review": "levar.objects.review",
    "Segmentation": "levar.objects.segmentation",
    "segment": "levar.objects.segmentation",
    "PRESETS": "levar.presets",
    "Cancelled": "levar.progress",
    "Recipe": "levar.recipe",
    "Georeference": "levar.scene",
    "Scene": "levar.scene",
    "Analysis": "levar.workflow.analysis",
    "analyse": "levar.workflow.analysis",
    "run_batch": "levar.workflow.batch",
    "export": "levar.workflow.results",
    "reopen": "levar.workflow.reopening",
    "study": "levar.workflow.study",
}
__all__ = [*_HOMES, "samples"]

if TYPE_CHECKING:
    from levar import samples as samples
    from levar.detection.result import Detection as Detection
    from levar.detection.run import detect as detect
    from levar.detectors import DETECTORS as DETECTORS
    from levar.engine.api import leverage as leverage
    from levar.io.choices import AmbiguousFileError as AmbiguousFileError
    from levar.io.joining import join as join
    from levar.io.reading import read as read
    from levar.io.reading import read_truth as read_truth
    from levar.models.fitting import Model as Model
    from levar.models.fitting import fit as fit
    from levar.models.selection import select_order as select_order
    from levar.models.series import lsar as lsar
    from levar.models.simulation import simulate as simulate
    from levar.objects.agreement import agreement as agreement
    from levar.objects.review import Review as Review
    from levar.objects.segmentation import Segmentation as Segmentation
    from levar.objects.segmentation import segment as segment
    from levar.objects.study import study_threshold as study_threshold
    from levar.presets import PRESETS as PRESETS
    from levar.progress import Cancelled as Cancelled
    from levar.recipe import Recipe as Recipe
    from levar.scene import Georeference as Georeference
    from levar.scene import Scene as Scene
    from levar.scores.curves import Curve as Curve
    from levar.scores.curves import roc as roc
    from levar.workflow.analysis import Analysis as Analysis
    from levar.workflow.analysis import analyse as analyse
    from levar.workflow.batch import run_batch as run_batch
    from levar.workflow.reopening import reopen as reopen
    from levar.workflow.results import export as export
    from levar.workflow.study import study as study


def __getattr__(name: str) -> Any:
    if name == "samples":
        return import_module("levar.samples")
    if name not in _HOMES:
        raise AttributeError(f"module 'levar' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
