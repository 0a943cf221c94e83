"""The names by which an array or a file is known as truth, a mask, a region or a result.

docs/files.md lists them for users. No other name counts.
"""

import re

from levar.labelled.variable import Variable

_TRUTH_WORDS = "gt|(ground)?truth|targets?|anomal(y|ies)"
_GAP = "[ _.-]"  # between the words of a file's name

# For each kind of file that belongs to a scene, its names. The group is the scene's name.
_FILE_NAMES = {
    "truth": (
        rf"(.+?){_GAP}*gt",
        rf"(.+?){_GAP}+(?:(?:ground{_GAP}?)?truth|labels|points)",
        rf"gt{_GAP}+(.+)",
    ),
    "mask": (rf"(.+?){_GAP}+mask",),
    "region": (rf"(.+?){_GAP}+region",),
    "result": (rf"(.+?){_GAP}+(?:score|overview)",),
}
COMPANIONS = tuple(_FILE_NAMES)
TRUTH_FOLDERS = ("gt", "truth", "labels")


def is_truth(variable: Variable) -> bool:
    """Alone, "map" is the custom of the benchmarks. In "haze_map" it says nothing."""
    if variable.short_name.lower() == "map" or variable.is_called(_TRUTH_WORDS):
        return True
    return variable.is_called("labels?") and not is_segmentation(variable)


def is_segmentation(variable: Variable) -> bool:
    """OME-Zarr keeps any segmentation, such as the nuclei, in a group called labels."""
    return "labels" in variable.name.split("/")[:-1]


def is_mask(variable: Variable) -> bool:
    return variable.short_name.lower() == "mask"


def is_valid(variable: Variable) -> bool:
    return variable.is_called("valid") and not variable.is_called("not?|non|in")


def may_be_valid(variable: Variable) -> bool:
    """Any mask, such as "mask_sub", marks the valid pixels if it leaves out nothing but fill."""
    return variable.is_called("mask")


def is_nodata(variable: Variable) -> bool:
    return variable.is_called("nodata")


def is_telling(variable: Variable) -> bool:
    """Whether the name says anything about what the array marks."""
    return is_truth(variable) or may_be_valid(variable) or is_valid(variable) or is_nodata(variable)


def owners(name: str, kinds: tuple[str, ...]) -> set[str]:
    """The scenes to which a file called `name` would belong, as one of these `kinds`.

    `name` is in lower case and has no suffix: "a_gt" gives {"a"} for the kind "truth".
    """
    patterns = (pattern for kind in kinds for pattern in _FILE_NAMES[kind])
    return {match[1] for pattern in patterns if (match := re.fullmatch(pattern, name))}
