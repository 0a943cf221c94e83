"""An analysis as a Python script."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from pprint import pformat
from textwrap import indent, wrap
from typing import TYPE_CHECKING

from levar.base.arrays import Array
from levar.base.points import is_points
from levar.io.packing import pack_mask, pack_truth
from levar.recipe.settings import Recipe

if TYPE_CHECKING:
    from levar import Review


def as_python(
    recipe: Recipe,
    *,
    source: PathLike[str] | str | None,
    region: Array | None = None,
    review: Review | None = None,
    truth: Array | PathLike[str] | None = None,
    since: PathLike[str] | str | None = None,
) -> str:
    """A script that leaves the result in `analysis`, and its mask in `mask`.

    `source` is a file's Path, or a Python expression for a scene or an array, and so is `since`.
    With no source, the script expects a variable `image`. The region, the truth and the review
    are written into it.
    """
    stated = {"detector": recipe.detector} | recipe.changes()  # a default may change
    settings = "".join(f"    {name}={value!r},\n" for name, value in stated.items())
    blocks = [f"recipe = levar.Recipe(\n{settings})"]
    if source is None:
        blocks.append("# Set `image` to your array or levar.Scene before you run this.")
    elif isinstance(source, PathLike):
        blocks.append(f"image = {_path(source)}")
    else:
        blocks.append(f"image = {source}")
    arguments = ["image", "recipe"]
    if since is not None:
        blocks.append(f"earlier = {_path(since) if isinstance(since, PathLike) else since}")
        arguments.append("since=earlier")
    if region is not None:
        blocks.append(f"region = {_mask(pack_mask(region))}")
        arguments.append("mask=region")
    if truth is not None:
        blocks.append(f"truth = {_truth(truth)}")
        arguments.append("truth=truth")
    if review:
        decisions = indent(pformat(review.to_dict(), width=96, compact=True), "    ")
        blocks.append(f"review = levar.Review.from_dict(\n{decisions}\n)")
        arguments.append("review=review")
    blocks.append(
        f"analysis = levar.analyse({', '.join(arguments)})\n"
        "score, mask = analysis.detection.score, analysis.found.mask\n"
        'print(analysis.found.count, "object(s)")\n'
        '# levar.export(analysis, "results")'
    )
    imports = "import levar"
    has_truth_map = not (truth is None or isinstance(truth, PathLike) or is_points(truth))
    if region is not None or has_truth_map:
        imports += "\nfrom levar.io.packing import unpack_mask"
    return "\n\n".join([imports, *blocks]) + "\n"


def _path(path: PathLike[str]) -> str:
    return repr(str(Path(path).absolute()))


def _truth(truth: Array | PathLike[str]) -> str:
    if isinstance(truth, PathLike):
        return _path(truth)
    packed = pack_truth(truth)
    return _mask(packed) if isinstance(packed, str) else pformat(packed, width=92, compact=True)


def _mask(packed: str) -> str:
    lines = "".join(f'    "{line}"\n' for line in wrap(packed, 92))
    return f"unpack_mask(\n{lines})"
