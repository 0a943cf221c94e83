"""An analysis as a Python script."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from pprint import pformat
from textwrap import indent, wrap
from typing import TYPE_CHECKING

from levar.base.arrays import Array
from levar.io.packing import pack_mask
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
) -> str:
    """A script that leaves the result in `analysis`, and its mask in `mask`.

    `source` is a file's Path, or a Python expression for a scene or an array. With None, the
    script expects a variable `image`. The region, the truth and the review are written into it.
    """
    settings = "".join(f"    {name}={value!r},\n" for name, value in recipe.changes().items())
    blocks = [f"recipe = levar.Recipe(\n{settings})" if settings else "recipe = levar.Recipe()"]
    if source is None:
        blocks.append("# Set `image` to your array or levar.Scene before you run this.")
    elif isinstance(source, PathLike):
        blocks.append(f"image = {_path(source)}")
    else:
        blocks.append(f"image = {source}")
    arguments = ["image", "recipe"]
    if region is not None:
        blocks.append(f"region = {_mask(region)}")
        arguments.append("mask=region")
    if truth is not None:
        blocks.append(f"truth = {_path(truth) if isinstance(truth, PathLike) else _mask(truth)}")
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
    if region is not None or not (truth is None or isinstance(truth, PathLike)):
        imports += "\nfrom levar.io.packing import unpack_mask"
    return "\n\n".join([imports, *blocks]) + "\n"


def _path(path: PathLike[str]) -> str:
    return repr(str(Path(path).absolute()))


def _mask(mask: Array) -> str:
    lines = "".join(f'    "{line}"\n' for line in wrap(pack_mask(mask), 92))
    return f"unpack_mask(\n{lines})"
