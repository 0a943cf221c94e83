"""Reading files into layers, and asking the user what a file leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtWidgets import QWidget

import levar
from levar import AmbiguousFileError, Recipe, Scene
from levar.io.read.reading import read_with
from levar.recipe.settings import READING, settings_in
from napari_levar.layers.display import LayerData, scene_layers
from napari_levar.qt import dialogs

ANSWERS = (*settings_in(READING), "channel_axis")  # the settings that say how to read a file


@dataclass(eq=False)
class File:
    """A file, or those of one cube's bands, and the settings for reading that the user has made."""

    path: Path
    answers: dict[str, Any] = field(default_factory=dict)
    more: Sequence[Path] = ()

    def read(self) -> Scene:
        return read_with(
            [self.path, *self.more] if self.more else self.path, Recipe(**self.answers)
        )

    def layers(self) -> list[LayerData]:
        return scene_layers(
            self.read(), reading=self.answers, code=self.code() if self.more else None
        )

    def ask(self, parent: QWidget | None, error: AmbiguousFileError) -> bool:
        """Let the user settle `error`, and tell whether they did."""
        label = dialogs.choose(parent, self.path.name, error.question, list(error.candidates))
        if label is not None:
            self.answers[error.option] = error.candidates[label]
        return label is not None

    def code(self) -> str:
        """A Python expression that reads it."""
        answers = "".join(f", {name}={value!r}" for name, value in self.answers.items())
        paths = [str(path.absolute()) for path in (self.path, *self.more)]
        return f"levar.read({paths if self.more else paths[0]!r}{answers})"


def answers_in(recipe: Recipe) -> dict[str, Any]:
    """The settings of `recipe` that say how to read a file."""
    made = recipe.changes()
    return {name: made[name] for name in made if name in ANSWERS}


def add_layers(viewer: Any, layers: Sequence[LayerData], **place: Any) -> Layer:
    """Add the layers to the viewer with this placement, and give the first."""
    added = [
        getattr(viewer, f"add_{kind}")(data, **options, **place) for data, options, kind in layers
    ]
    return added[0]


def joined_layers(files: Sequence[File], scenes: Sequence[Scene]) -> list[LayerData]:
    parts = "".join(f"    {file.code()},\n" for file in files)
    return scene_layers(levar.join(scenes), code=f"levar.join([\n{parts}])")
