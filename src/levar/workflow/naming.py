"""`levar.name_objects`."""

from typing import Any

from levar.base.progress import Progress, reports_progress
from levar.detection.preparation import prepare
from levar.objects.segmentation import Segmentation
from levar.objects.spectra import object_spectra
from levar.recipe.settings import Recipe
from levar.workflow.detecting import Image, as_scene, with_references

NO_MATCH = "no close match"


@reports_progress
def name_objects(
    scene: Image,
    found: Segmentation,
    spectra: Any,
    *,
    channel_axis: int | None = None,
    progress: Progress | None = None,
) -> dict[int, str]:
    """For each object's label, the name of the closest of `spectra`, or "no close match".

    `found` holds objects of `scene` that were found in any way. `spectra` is what `detect` takes as
    `like`. An object's mean spectrum is compared with them as a pixel's is there.
    """
    from levar.detection.questions.like import closest_names

    recipe = Recipe() if found.detection is None else found.detection.recipe
    recipe = with_references(recipe, like=spectra)
    scene = as_scene(scene, recipe, channel_axis=channel_axis)
    if scene.stacked or recipe.like is None:
        raise ValueError("Naming needs spectra, and the objects of one image: not of a stack.")
    names = closest_names(prepare(scene, recipe), recipe.like, object_spectra(scene, found)[1])
    labels = found.table["label"].tolist()
    return {
        label: NO_MATCH if name is None else name or "match"
        for label, name in zip(labels, names, strict=True)
    }
