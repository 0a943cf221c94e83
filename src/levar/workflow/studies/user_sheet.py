"""The user's own columns. Their sheet is joined to the tables, and is never written to."""

import csv
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from levar.base.brief import listed
from levar.io.read.registry import folded
from levar.workflow.studies.visits import Visit

SHEET = "sheet.csv"

_FILE_HEADINGS = ("file", "filename", "path", "image", "photo", "photograph", "name")
_VISIT_HEADINGS = {
    "subject": "subject",
    "subjectid": "subject",
    "patient": "subject",
    "patientid": "subject",
    "participant": "subject",
    "participantid": "subject",
    "visit": "visit",
    "timepoint": "visit",
    "view": "view",
}

Cells = dict[str, str]


def join_sheet(
    path: Path, images: dict[str, Path], visits: dict[str, Visit]
) -> tuple[dict[str, Visit], dict[str, Cells], list[str]]:
    """Each image's visit, in the sheet's order; its cells of the user's columns; and remarks.

    Rows are matched to the images by their files, or else by their subjects and visits.
    """
    headings, rows = read_sheet(path)
    roles = {_VISIT_HEADINGS[plain]: h for h in headings if (plain := _plain(h)) in _VISIT_HEADINGS}
    known = ways_to_name(images)
    keys = [heading for heading in headings if _plain(heading) in _FILE_HEADINGS]
    hits = {key: sum(bool(called(row[key], known)) for row in rows.values()) for key in keys}
    key = max(keys, key=hits.__getitem__, default=None)
    if key is not None and not hits[key] and "subject" in roles:
        key = None  # its "name" is the person's
    own = [h for h in headings if h not in (*roles.values(), key) and not hits.get(h)]

    joined = {}
    lines: dict[str, int] = {}
    unmatched = []
    for line, row in rows.items():
        stated = {role: row[heading] for role, heading in roles.items() if row[heading]}
        names = called(row[key], known) if key else list(images) if "subject" in stated else []
        if key is None or len(names) > 1:
            names = [name for name in names if _agrees(visits[name], stated)]
        if key and len(names) > 1:
            raise ValueError(
                f"In {path.name}, line {line}: {row[key]!r} may be {listed(names)}. Give the "
                "file's name with its ending, and its folder if that is needed."
            )
        if not names and (label := row[key or roles["subject"]]):
            unmatched.append(label)
        for name in names:
            if name in lines and rows[lines[name]] != row:
                raise ValueError(
                    f"In {path.name}, lines {lines[name]} and {line} are both about {name}. Name "
                    "each file once, with its ending: a spreadsheet turns 1.10 into 1.1."
                )
            lines[name] = line
            joined[name] = replace(visits[name], **stated) if key else visits[name]
    notes = [f"In {path.name}, no image matches {listed(unmatched)}."] if unmatched else []
    if missing := {name: visits[name] for name in images if name not in lines}:
        notes.append(f"{path.name} has no row for {listed(missing)}.")
    cells = {name: {h: rows[line][h] for h in own} for name, line in lines.items()}
    return joined | missing, cells, notes


def read_sheet(path: Path) -> tuple[list[str], dict[int, Cells]]:
    """The headings, and the rows by their line numbers. Titles above the table are passed over."""
    try:
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    top = next((at for at, line in enumerate(lines) if _is_header(_split(line)[0])), None)
    if top is None:
        raise ValueError(f'{path} needs a column "file" or "subject", and others beside it.')
    headings, separator = _split(lines[top])
    if twice := [heading for heading in headings if heading and headings.count(heading) > 1]:
        raise ValueError(f"{path} has two columns called {twice[0]!r}. Rename one.")
    reader = csv.DictReader(
        lines[top + 1 :], headings, restval="", delimiter=separator, skipinitialspace=True
    )
    named = [heading for heading in headings if heading]
    rows = {}
    try:
        for cells in reader:
            line_number = top + 1 + reader.line_num
            if any(map(str.strip, cells.get(None, ()))):
                raise ValueError(
                    f"In {path.name}, line {line_number} has more cells than headings."
                )
            rows[line_number] = {name: _tidy(cells[name], separator) for name in named}
    except csv.Error as error:
        raise ValueError(f"In {path.name}, line {top + 1 + reader.line_num}: {error}.") from None
    return named, rows


def _tidy(cell: str, separator: str) -> str:
    """A spreadsheet that separates by semicolons writes decimal commas. The tables have points."""
    cell = cell.strip()
    is_number = separator == ";" and re.fullmatch(r"-?\d+,\d+", cell)
    return cell.replace(",", ".") if is_number else cell


def _split(line: str) -> tuple[list[str], str]:
    """Its cells, and their separator."""
    separator = max(",;\t", key=line.count)
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells], separator


def _is_header(cells: list[str]) -> bool:
    words = [_plain(cell) for cell in cells if cell]
    keys = [
        word for word in words if word in _FILE_HEADINGS or _VISIT_HEADINGS.get(word) == "subject"
    ]
    return bool(keys) and len(words) > 1


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _spelling(name: str) -> str:
    return folded(name).replace("\\", "/")


def ways_to_name(images: dict[str, Path]) -> dict[str, list[str]]:
    """The images that each text may stand for: a result's name, or the end of a path."""
    known = defaultdict(list)
    for name, path in images.items():
        parts = path.parts
        ends = ["/".join(parts[start:]) for start in range(1, len(parts))]
        ways = [name, *ends, *(end.removesuffix(path.suffix) for end in ends)]
        for way in {_spelling(way) for way in ways}:
            known[way].append(name)
    return known


def called(text: str, known: dict[str, list[str]]) -> list[str]:
    """By the longest end of the path that is known, as the folders above may have been moved."""
    parts = _spelling(text).split("/")
    ends = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((known[end] for end in ends if end in known), [])


def _agrees(visit: Visit, stated: Cells) -> bool:
    return all(_plain(getattr(visit, role)) == _plain(text) for role, text in stated.items())
