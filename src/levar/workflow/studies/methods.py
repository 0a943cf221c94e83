"""How a study's results were made, in words that could stand in a paper."""

from collections import defaultdict
from collections.abc import Iterable

from levar.base.brief import listed
from levar.recipe.settings import DETECTORS, SETTINGS, THRESHOLDS, Recipe
from levar.workflow.record import REFERENCES, Record

# The settings that have a sentence of their own.
_TOLD = {"detector", "pixel_size", "widths", "taught", "chosen", "like", "normal"}
_TOLD |= {*THRESHOLDS, *REFERENCES}


def methods(records: list[Record]) -> str:
    """A paragraph that is true of every image. Where images differ, it says which had what."""
    recipes = {record.name: record.read_recipe() for record in records}
    sentences = []
    for topic in (_scoring, _since, _teaching, _calibration, _sizes, _threshold):
        sentences += _merged({each.name: topic(each, recipes[each.name]) for each in records})
    if any(not isinstance(recipe.threshold, float) for recipe in recipes.values()):
        sentences.append(f"The thresholds were {_span(r.figures['threshold'] for r in records)}.")
    if scales := [record.pixel_size for record in records if record.pixel_size]:
        sentences.append(f"{_in(len(scales), records)}, a pixel is {_span(scales)} mm wide.")
    return " ".join([*sentences, *_people(records), *_visits(records)])


def _merged(sentences: dict[str, str]) -> list[str]:
    """Each image's sentence on one topic, said once for all that share it."""
    groups = defaultdict(list)
    for name, sentence in sentences.items():
        groups[sentence].append(name)
    if len(groups) <= 1:
        return [text[0].upper() + text[1:] for text in groups if text]
    largest, *others = sorted(groups.items(), key=lambda group: -len(group[1]))
    said = [f"In {listed(names, len(names))}, {text}" for text, names in others if text]
    rest = [f"In the other {len(largest[1]):,} image(s), {largest[0]}"] if largest[0] else []
    return said + rest


def _scoring(record: Record, recipe: Recipe) -> str:
    tool = f"napari-levar {record.made_by or ''}".strip()
    settings = [
        f"{name} = {setting.show(value)}"
        for name, setting in SETTINGS.items()
        if (value := getattr(recipe, name)) is not None and name not in _TOLD
        if value != setting.default or (setting.in_sight and not record.foreign)
        if setting.applies(recipe)
    ]
    how = f"by the detector “{DETECTORS[recipe.detector].label}”"
    if recipe.like:
        how = f"by its match with {recipe.like} (the adaptive coherence estimator)"
    elif recipe.normal:
        how = f"by the leverage of its spectrum among {recipe.normal}"
    elif record.since is not None and recipe.detector != "spots":
        how = "by the leverage of its change"
    text = f"each pixel was scored with {tool}, {how}"
    if record.foreign:
        text = f"the score was made by another program, and thresholded with {tool}"
    return f"{text} ({'; '.join(settings)})." if settings else f"{text}."


def _since(record: Record, recipe: Recipe) -> str:
    if record.since is None:
        return ""
    return "the image was aligned with an earlier one, and only what is new was scored."


def _teaching(record: Record, recipe: Recipe) -> str:
    return f"the score was adjusted by teaching with {recipe.taught}." if recipe.taught else ""


def _calibration(record: Record, recipe: Recipe) -> str:
    used = [name for name in REFERENCES if name in record.calibration or getattr(recipe, name)]
    return f"the values were calibrated with a {' and a '.join(used)} reference." if used else ""


def _sizes(record: Record, recipe: Recipe) -> str:
    widths = recipe.in_force("widths")
    if widths is None and record.widths and record.pixel_size:
        widths = [pixels * record.pixel_size for pixels in record.widths]
    if widths:
        unit = "mm" if record.pixel_size else "pixels"
        return f"spots from {widths[0]:.2g} to {widths[1]:.3g} {unit} wide were sought."
    if recipe.detector == "spots":
        return "the widths of the spots sought followed from the size of the image and its region."
    return ""


def _threshold(record: Record, recipe: Recipe) -> str:
    if recipe.percentile is not None:
        level = f"each image's percentile {recipe.percentile:g}"
    elif recipe.false_alarm_rate is not None:
        level = f"the level that flags a share of {recipe.false_alarm_rate:g} of the background"
    elif isinstance(recipe.threshold, str):
        level = f"the level that the rule “{recipe.threshold}” chose for each image"
    elif recipe.threshold is None:
        level = "the detector's default threshold for that image"
    elif chosen := recipe.chosen:
        aim = "for the best F1 by objects" if chosen["by_objects"] else "by their pixels"
        where = "Leaving one image out at a time" if chosen["left_out"] else "On those same images"
        level = (
            f"{recipe.threshold:.4g}. That was chosen on {chosen['images']:,.0f} image(s) with "
            f"{chosen['marks']:,.0f} marked object(s), {aim}. {where}, precision was "
            f"{chosen['precision']:.0%} and recall {chosen['recall']:.0%}"
        )
    else:
        level = f"{recipe.threshold:.4g}, a threshold that the user set"
    return f"an object is a set of 8-connected pixels that score above {level}."


def _people(records: list[Record]) -> list[str]:
    deeds = {
        "a person marked every true object with no detection in sight, and the marks corrected "
        "the count": lambda record: record.work.get("blind"),
        "a person drew or changed the region that was searched": lambda r: r.work.get("region"),
        "the count includes a person's corrections": lambda record: record.figures["decisions"],
        "a person checked the whole list of objects": lambda record: record.reviewed,
        "a person painted named regions": lambda record: record.work.get("regions"),
    }
    numbers = {deed: sum(bool(did(record)) for record in records) for deed, did in deeds.items()}
    return [f"{_in(number, records)}, {deed}." for deed, number in numbers.items() if number]


def _visits(records: list[Record]) -> list[str]:
    sentences = []
    if carried := sum(bool(record.carried) for record in records):
        sentences.append(f"{_in(carried, records)}, they were carried over by aligning the visits.")
    if any(record.regions for record in records):
        sentences.append("An object belongs to the region that holds its centre.")
    if any(record.compared for record in records):
        sentences.append(
            "A counted spot is new if the aligned photograph of the visit before does not show it, "
            "and gone if that of the next visit does not."
        )
    return sentences


def _in(number: int, records: list[Record]) -> str:
    return (
        "In every image" if number == len(records) else f"In {number:,} of {len(records):,} images"
    )


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    ends = dict.fromkeys(f"{end:.4g}" for end in (ordered[0], ordered[-1]))
    return ("from " if len(ends) > 1 else "") + " to ".join(ends)
