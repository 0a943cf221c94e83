"""Reading files into layers, and asking the user what a file leaves open."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QWidget

import levar
from levar.io.read.choices import AmbiguousFileError
from levar.io.read.folders import truth_beside
from levar.scene import Scene
from napari_levar.layers.display import LayerData, scene_layers
from napari_levar.qt import dialogs


@dataclass(eq=False)
class File:
    """A file, and the keywords of `levar.read` that the user has settled."""

    path: Path
    answers: dict[str, Any] = field(default_factory=dict)

    def read(self) -> Scene:
        """The scene, with the truth from a file named like it if it has none of its own."""
        scene = levar.read(self.path, **self.answers)
        if scene.truth is None and "truth_variable" not in self.answers:
            with suppress(ValueError, OSError):  # the user can still choose it, and learn why
                if beside := truth_beside(self.path):
                    scene.truth = levar.read_truth(beside, scene.shape)
                    scene.notes += (f"The truth is {beside.name}.",)
        return scene

    def layers(self) -> list[LayerData]:
        return scene_layers(self.read(), reading=self.answers)

    def ask(self, parent: QWidget | None, error: AmbiguousFileError) -> bool:
        """Let the user settle `error`, and tell whether they did."""
        label = dialogs.choose(parent, self.path.name, error.question, list(error.candidates))
        if label is not None:
            self.answers[error.option] = error.candidates[label]
        return label is not None

    def code(self) -> str:
        answers = "".join(f", {name}={value!r}" for name, value in self.answers.items())
        return f"levar.read({str(self.path.absolute())!r}{answers})"


def joined_layers(files: Sequence[File], scenes: Sequence[Scene]) -> list[LayerData]:
    parts = "".join(f"    {file.code()},\n" for file in files)
    return scene_layers(levar.join(scenes), code=f"levar.join([\n{parts}])")
