"""What the user may say about a file, and the error that asks for it."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from levar.base import limits
from levar.base.brief import listed
from levar.labelled.variable import Variable

_ENORMOUS_BYTES = 10**11
_MOST_SHRINKAGE = 10_000  # ten times what deflate can reach


@dataclass(frozen=True)
class Choices:
    """The keywords of `levar.read` that the reader of a format needs.

    `holds_marks` is set for truth and regions, whose values no colour profile may change.
    """

    variable: str | None = None
    truth_variable: str | None = None
    channel_axis: int | None = None
    lazy: bool | None = None
    holds_marks: bool = False

    def stays_on_disk(self, nbytes: int) -> bool:
        return nbytes > limits.LAZY_BYTES if self.lazy is None else self.lazy

    def axis_note(self) -> list[str]:
        """For a file that leaves no choice of the band axis."""
        note = f"channel_axis={self.channel_axis} is not used: the file leaves no choice of axes."
        return [] if self.channel_axis is None else [note]


class FileContentError(ValueError):
    """A file opened, but does not hold what is needed. The message is meant for the user."""


class NoVariablesError(FileContentError):
    """A `variable` was asked of a file whose image has no name."""


class AmbiguousFileError(FileContentError):
    """A file can be read in several ways.

    Read it again with the keyword `option` set to a value of `candidates`, {label: value}.
    """

    def __init__(self, question: str, option: str, candidates: dict[str, Any]) -> None:
        super().__init__(question, option, candidates)  # so that it crosses processes
        self.question = question
        self.option = option
        self.candidates = candidates

    def __str__(self) -> str:
        answers = "; ".join(f"{value!r} for {label}" for label, value in self.candidates.items())
        return f"{self.question} Set {self.option} to {answers}."


def named(variables: list[Variable], name: str, path: Path) -> Variable:
    for variable in variables:
        if variable.name == str(name).lstrip("/"):
            return variable
    raise FileContentError(f"{path.name} has no variable {name!r}. {contents(variables)}")


def refuse_variable(path: Path, choices: Choices) -> None:
    """For a file whose one image has no name."""
    if choices.variable is not None:
        raise NoVariablesError(
            f"{path.name} has no variable {choices.variable!r}: it holds one image, with no name."
        )


def contents(variables: list[Variable]) -> str:
    """A sentence that lists what a file holds."""
    labels = listed([variable.label for variable in variables], 20)
    return f"It holds {labels or 'no array of numbers'}."


def check_claim(path: Path, bands: int, grid: tuple[int, ...]) -> None:
    """Refuse a file that claims a size past the limits."""
    try:
        limits.check_size(bands, grid, path.name)
    except ValueError as error:
        raise FileContentError(str(error)) from None


def check_not_hollow(path: Path, claimed: int) -> None:
    """Refuse an enormous array whose blocks were never written. It would take hours to scan."""
    if claimed <= _ENORMOUS_BYTES:
        return
    sizes = (file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
    if not any(held * _MOST_SHRINKAGE >= claimed for held in accumulate(sizes)):
        raise FileContentError(
            f"{path.name} claims {claimed / 1e9:,.0f} GB of values, but holds next to none. "
            "Either it was not written to its end, or its header is wrong."
        )


def check_complete(path: Path, found: int, needed: int) -> None:
    """Refuse a file that holds fewer bytes than its header describes."""
    if found < needed:
        raise FileContentError(
            f"{path.name} is too short: it holds {found} bytes, but its header describes "
            f"{needed} bytes. Either the copy is incomplete or the header is wrong."
        )
