"""The detectors. Each is a module of its name, with a function `score(prepared, recipe)`."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module

from levar.base.arrays import Array
from levar.detection.facts import Facts
from levar.detection.flaws.findings import Flaws
from levar.detection.preparation import Prepared
from levar.detection.questions.earlier import Earlier
from levar.recipe.settings import Recipe


@dataclass(frozen=True, eq=False)
class Scored:
    """A detector's answer: a (row, col) score, NaN where not valid, and its default threshold.

    The `bands` and the `flaws` are the preparation's, and are added afterwards.
    """

    score: Array
    threshold: float
    notes: tuple[str, ...] = ()
    voxel_score: Array | None = None
    target_size: int | None = None
    facts: Facts | None = None
    matches: Mapping[str, Array] | None = None
    earlier: Earlier | None = None
    widths: tuple[float, float] | None = None
    quality: tuple[str, ...] = ()
    bands: tuple[int, ...] = ()
    flaws: Flaws | tuple[Flaws | None, ...] | None = None


def run_detector(prepared: Prepared, recipe: Recipe) -> Scored:
    module = import_module(f"{__name__}.{recipe.detector.replace('-', '_')}")
    return module.score(prepared, recipe)
