"""One named array of a file that may hold several."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from levar.io.formats.on_disk import LazyArray
from levar.io.read.choices import FileContentError, size_text


@dataclass(eq=False)
class Variable:
    name: str
    array: np.ndarray | LazyArray
    attributes: dict[str, Any] = field(default_factory=dict)
    axis_names: tuple[str, ...] = ()

    @property
    def sides(self) -> tuple[int, ...]:
        """The shape without its axes of length one."""
        return tuple(side for side in self.array.shape if side != 1)

    @property
    def is_real(self) -> bool:
        return self.array.dtype.kind in "biuf"

    @property
    def label(self) -> str:
        return f"{self.name or 'one array'} ({size_text(self.array.shape)})"

    def is_called(self, pattern: str) -> bool:
        """Whether a word of the name, such as "gt" in "paviaGT_2", matches `pattern`."""
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", re.split(r"[/.]", self.name)[-1])
        return any(re.fullmatch(pattern, word.lower()) for word in words)

    def attribute(self, *names: str) -> Any:
        """The first of these attributes that is there, in any letter case; else None."""
        known = {name.lower(): value for name, value in self.attributes.items()}
        value = next((known[name] for name in names if name in known), None)
        return value.decode(errors="replace") if isinstance(value, bytes) else value


def named(variables: list[Variable], name: str, path: Path) -> Variable:
    for variable in variables:
        if variable.name == str(name).lstrip("/"):
            return variable
    raise FileContentError(f"{path.name} has no variable {name!r}. {contents(variables)}")


def contents(variables: list[Variable]) -> str:
    """A sentence that lists what a file holds."""
    labels = ", ".join(variable.label for variable in variables[:20])
    return (
        f"It holds {labels}{', ...' * (len(variables) > 20)}."
        if labels
        else "It holds no array of numbers."
    )
