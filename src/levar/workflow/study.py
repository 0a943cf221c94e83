"""One threshold for a whole study, chosen on its labelled images."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import levar
from levar.base.progress import Progress, in_turn, reports_progress
from levar.recipe.settings import Recipe, as_recipe
from levar.workflow.analysis import score_scene, truth_for
from levar.workflow.inputs import gather


@dataclass(frozen=True)
class Study:
    """The recipe with the chosen threshold, and how each labelled image fares under it.

    `rows` has one entry a labelled image: file, objects, and precision and recall by pixel and by
    object. `unlabelled` lists the files that had no truth, and so no say.
    """

    recipe: Recipe
    rows: list[dict[str, object]]
    unlabelled: list[Path]


@reports_progress
def study(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    recipe: Recipe | None = None,
    *,
    rule: str = "f1",
    false_alarm_rate: float | None = None,
    truth: str | PathLike[str] | None = None,
    region: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Study:
    """Score the files that have truth, and choose one threshold over all of their pixels.

    `rule` is "f1" or "youden", unless a `false_alarm_rate` is given. `paths`, `truth` and `region`
    are as in `run_batch`. A file that cannot be read is an error, as it would shift the threshold.
    """
    recipe = as_recipe(recipe)
    if rule not in ("f1", "youden"):
        raise ValueError(f"rule must be 'f1' or 'youden', not {rule!r}.")
    false_alarm_rate = Recipe(false_alarm_rate=false_alarm_rate).false_alarm_rate
    inputs = gather(paths, truth=truth, region=region)
    scores, truths, unlabelled = {}, {}, []
    for item in in_turn(inputs):
        try:
            scene, mask = item.read(recipe)
            if scene.truth is None:
                unlabelled.append(item.path)
                continue
            scores[item.path] = score_scene(scene, recipe, mask=mask).score
        except (ValueError, TypeError) as error:
            error.add_note(f"The file is {item.path}.")
            raise
        truths[item.path] = truth_for(scene.truth, scores[item.path])
    if not scores:
        raise ValueError(
            f"None of the {len(inputs)} file(s) has truth. A study needs a map of the true "
            "anomalies for some of them: in the file, beside it (NAME_truth.png), or given."
        )
    threshold = levar.study_threshold(
        list(scores.values()), list(truths.values()), rule=rule, false_alarm_rate=false_alarm_rate
    )
    recipe = recipe.replace(threshold=threshold)
    rows: list[dict[str, object]] = []
    for path, score in scores.items():
        found = levar.segment(score, recipe=recipe)
        rows.append({"file": str(path), **levar.agreement(found, truths[path]).row()})
    return Study(recipe, rows, unlabelled)
