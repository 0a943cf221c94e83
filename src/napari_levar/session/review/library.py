"""Naming the listed objects from a library of spectra."""

from functools import partial
from pathlib import Path

import numpy as np

from levar import Segmentation
from levar.objects.kinds import LONGEST_NAME
from levar.objects.table import peak_places
from levar.workflow.naming import NO_MATCH, name_objects
from napari_levar.session.result import Result


def name_from_library(result: Result, path: Path) -> None:
    """Give each object that has no kind the name of the closest spectrum in a file."""
    if (found := result.found) is not None and result.run and result.run.scene:
        job = partial(name_objects, result.run.scene, found, path)
        result.aside.start(job, partial(_take_names, result, found), result.say)
        result.say("Comparing with the library…")


def _take_names(result: Result, named: Segmentation, names: dict[int, str]) -> None:
    if (found := result.found) is None:
        return
    rows = found.rows_at(peak_places(named.table))  # the list may have changed meanwhile
    kinds = np.full(len(found.table), "", object)
    kinds[rows[rows >= 0]] = np.array([*names.values()], object)[rows >= 0]
    kinds[~np.isin(result.shortlist.kinds, ["", NO_MATCH])] = ""
    review = result.review.copy()
    for kind in sorted(set(kinds) - {""}):
        review.name(found, found.table["label"][kinds == kind], kind[:LONGEST_NAME])
    result.set_review(review)
    unmatched = np.count_nonzero(kinds == NO_MATCH)
    matched = np.count_nonzero(kinds != "") - unmatched
    result.say(f"Of the objects without a kind, {matched:,} matched, and {unmatched:,} did not.")
