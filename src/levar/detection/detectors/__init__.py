"""The detectors. Each is a module of its name, with a function `score(field, recipe)`."""

from dataclasses import dataclass
from importlib import import_module

from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.recipe.settings import Recipe


@dataclass(frozen=True, eq=False)
class Scored:
    """A detector's answer: a (row, col) score, NaN where not valid, and its default threshold."""

    score: Array
    threshold: float
    notes: tuple[str, ...] = ()
    voxel_score: Array | None = None
    target_size: int | None = None
    spots: Array | None = None


def run_detector(field: Field, recipe: Recipe) -> Scored:
    return import_module(f"{__name__}.{recipe.detector.replace('-', '_')}").score(field, recipe)
