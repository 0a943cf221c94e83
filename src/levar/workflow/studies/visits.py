"""Whose photograph each image is, and from which visit."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path

from levar.base.brief import listed
from levar.io.read.folders import naturally
from levar.io.read.registry import scene_name

_DAYS = {"day": 1, "week": 7, "wk": 7, "month": 30.4, "year": 365, "d": 1, "w": 7, "m": 30.4}
_COUNTED = ("visit", "session", "v", "t")
_FIRST = {"screening": -2, "baseline": -1, "before": -1, "pre": -1}  # before any day 0
_LAST = ("after", "post", "followup", "follow-up", "final")
_DATE = r"\d{4}-\d\d-\d\d"
_NUMBERED = rf"({'|'.join([*_DAYS, *_COUNTED])})s?[ _-]?(\d+)"
_VISIT = re.compile(
    rf"(?<![^\W_])(?:{_DATE}|{_NUMBERED}|{'|'.join([*_FIRST, *_LAST])})(?![^\W_])", re.I
)
_PADDING = r"(?<=[a-z])[ _-]*0*(?=\d)"  # "Week 04" is "week4"
_SEPARATORS = " _-.,()"


@dataclass(frozen=True)
class Visit:
    """`view` tells apart several photographs of one visit, such as "left" and "right"."""

    subject: str = ""
    visit: str = ""
    view: str = ""


def visits_in_paths(images: dict[str, Path], inputs: list[Path]) -> dict[str, Visit]:
    """What the names of the files and of their folders, under the `inputs`, say of each image."""
    files = set(images.values())
    folders = [path.parent for path in files] + [path for path in inputs if path not in files]
    try:
        root = Path(os.path.commonpath(folders))
    except ValueError:  # on several drives, or there are none
        return dict.fromkeys(images, Visit())
    rank = {path: place for place, path in enumerate(naturally(files))}
    return {
        name: _parsed([*path.parent.relative_to(root).parts, scene_name(path)], root.name)
        for name, path in sorted(images.items(), key=lambda named: rank[named[1]])
    }


def _parsed(parts: list[str], folder: str) -> Visit:
    """What stands before the visit is the subject, and what follows it is the view."""
    text = "/".join(parts)
    # A subject's code can look like a short form, as M01 does. So a whole word wins, then the last.
    match = max(
        _VISIT.finditer(text), key=lambda m: (len(m[1] or m[0]) > 1, m.start()), default=None
    )
    if match is None:
        return Visit(parts[0], parts[1], "_".join(parts[2:])) if len(parts) > 1 else Visit()
    pieces = re.sub(re.escape(match[0]), "/", text[: match.start()], flags=re.I).split("/")
    before = _distinct(pieces)
    after = _distinct(text[match.end() :].split("/"))
    if not before and not after and len(match[1] or match[0]) == 1:  # such as M01.jpg
        return Visit()
    subject = "_".join(before or after[:1]) or folder
    return Visit(subject, match[0], "_".join(after if before else after[1:]))


def _distinct(pieces: list[str]) -> list[str]:
    """Those that are not empty, and that the next does not repeat, as S01/S01_left does."""
    named = [piece for piece in (piece.strip(_SEPARATORS) for piece in pieces) if piece]
    return [this for this, following in pairwise([*named, ""]) if this not in following]


def settled(visits: dict[str, Visit]) -> dict[str, Visit]:
    """With one spelling of each name, and with views only for subjects who need them."""
    spellings: dict[str, str] = {}

    def spelled(text: str, padding: str = "") -> str:
        return spellings.setdefault(re.sub(padding, "", text.casefold()), text)

    visits = {
        name: Visit(spelled(each.subject), spelled(each.visit, _PADDING), each.view)
        for name, each in visits.items()
    }
    photographs = Counter((each.subject, each.visit) for each in visits.values())
    several = {subject for (subject, _), number in photographs.items() if number > 1}
    return {
        name: each if each.subject in several and each.visit else replace(each, view="")
        for name, each in visits.items()
    }


def series(visits: dict[str, Visit]) -> list[list[str]]:
    """The images of each subject and view, in the order of the visits.

    Visits that name no time stay in the order given. An image without a visit is left out.
    """
    groups = defaultdict(list)
    for name, each in visits.items():
        if each.subject and each.visit:
            groups[each.subject, each.view].append(name)
    for names in groups.values():
        times = [_time(visits[name].visit) for name in names]
        if None not in times:
            names[:] = [name for _, name in sorted(zip(times, names, strict=True))]
    return list(groups.values())


def _time(visit: str) -> float | None:
    word = visit.casefold()
    if numbered := re.fullmatch(_NUMBERED, word):
        return int(numbered[2]) * _DAYS.get(numbered[1], 1)
    if re.fullmatch(rf"{_DATE}|\d+", word):
        return int(word.replace("-", ""))
    return float("inf") if word in _LAST else _FIRST.get(word)


def understood(visits: dict[str, Visit]) -> str:
    """A sentence on the subjects and visits, or "" if there are none."""
    groups = sorted(series(visits), key=len, reverse=True)
    if not groups:
        return ""
    subjects = {visits[names[0]].subject for names in groups}
    order = dict.fromkeys(visits[name].visit for names in groups for name in names)
    text = f"{len(subjects):,} subject(s), with the visits {listed(order)}."
    if unplaced := [name for name, each in visits.items() if not (each.subject and each.visit)]:
        text += f" No visit is known for {listed(unplaced)}."
    if twice := _repeated(visits):
        text += f" {listed(twice)} share a visit, so they are not compared."
    return text


def comparable(visits: dict[str, Visit], at_hand: Collection[str]) -> list[list[str]]:
    """The `series`, cut wherever an image is not `at_hand`, or is one of several of its visit."""
    usable = set(at_hand) - set(_repeated(visits))
    pieces = (piece for names in series(visits) for piece in groupby(names, usable.__contains__))
    return [list(names) for is_usable, names in pieces if is_usable]


def _repeated(visits: dict[str, Visit]) -> list[str]:
    photographs = Counter(visits.values())
    return [name for name, each in visits.items() if each.visit and photographs[each] > 1]
