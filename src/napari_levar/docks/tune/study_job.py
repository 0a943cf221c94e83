"""One threshold over the labelled images of a study. Nothing here touches Qt."""

from collections.abc import Sequence
from dataclasses import dataclass

import levar
from levar import Analysis, Recipe
from levar.base.arrays import Array
from levar.base.errors import explain
from levar.base.progress import in_turn
from levar.workflow.analysis import score_scene, truth_for
from levar.workflow.inputs import Input
from napari_levar.session.carry import detector_settings


@dataclass(frozen=True, eq=False)
class Member:
    """An image of the study: a file, or one that was scored in the viewer."""

    name: str
    image: Input | Analysis


@dataclass(frozen=True)
class Picked:
    threshold: float
    used: int
    unlabelled: list[str]


def pick_threshold(members: Sequence[Member], model: Analysis, rule: str, rate: float) -> Picked:
    """Score every member as `model` was scored, and pick one threshold for them all."""
    scores, truths, unlabelled = [], [], []
    for member in in_turn(members):
        try:
            labelled = _score(member.image, model)
        except (ValueError, TypeError, OSError) as error:
            raise ValueError(f"{member.name}: {explain(error)}") from error
        if labelled is None:
            unlabelled.append(member.name)
        else:
            scores.append(labelled[0])
            truths.append(labelled[1])
    if not scores:
        raise ValueError(
            "None of these images has a truth map. For face.mat, put one in the file, "
            "or beside it as face_gt.png."
        )
    how: dict = {"false_alarm_rate": rate} if rule == "rate" else {"rule": rule}
    threshold = levar.study_threshold(scores, truths, **how)
    return Picked(threshold, len(scores), unlabelled)


def _score(image: Input | Analysis, model: Analysis) -> tuple[Array, Array] | None:
    recipe = detector_settings(model.detection.recipe)
    if isinstance(image, Analysis) and _settings(image) == _settings(model):
        return image.detection.score, image.full_truth
    if model.foreign or (isinstance(image, Analysis) and image.scene is None):
        raise ValueError("It cannot be scored in the same way as the present score. Remove it.")
    if isinstance(image, Analysis):
        scene, truth, region = image.scene, image.truth, image.region
    else:
        scene, region = image.read(recipe)
        truth = scene.truth
    if truth is None:
        return None
    score = score_scene(scene, recipe, mask=region).score
    return score, truth_for(truth, score)


def _settings(scored: Analysis) -> Recipe | None:
    return None if scored.foreign else detector_settings(scored.detection.recipe)
