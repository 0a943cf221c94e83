"""Choosing what an image is compared with: spectra, clean scans or an earlier image."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import levar
from levar import Recipe, Scene
from levar.io.read.spectra_file import Spectra
from levar.objects.spectra import pixel_spectrum
from levar.workflow.detecting import with_references
from napari_levar.qt import dialogs
from napari_levar.session import settings
from napari_levar.session.files import File
from napari_levar.session.image import ImageState
from napari_levar.session.loading import IMAGES, Loader
from napari_levar.session.questions.question import LIKE, NORMAL, SINCE
from napari_levar.session.session import Session

SPECTRA = "Spectra (*.sli *.hdr *.csv *.txt *.tsv *.sed *.sig *.asc)"
FEW_SPECTRA = 12  # of a larger library, the user is asked which are wanted


class Asker:
    """Gives the current image its reference. Each `ask_...` method puts a dialog before another."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._activity = session.activity

    def ask_spectra(self) -> None:
        if path := dialogs.file_to_open(self._session.window, "Open spectra", SPECTRA):
            self.use_spectra(path)

    def use_spectra(self, path: str | PathLike[str]) -> None:
        def finish(spectra: Spectra) -> None:
            if chosen := self._some_of(spectra):
                job = partial(with_references, Recipe(), like=chosen)
                self._take(image, LIKE, job, "Taking the spectra")

        image = self._session.current
        file = File(Path(path))
        Loader(self._session).read(file, lambda: levar.read_spectra(path, **file.answers), finish)

    def use_pixel(self, row: int, col: int) -> None:
        def read() -> Recipe:
            x, values = pixel_spectrum(scene, row, col)
            spectrum = (None if scene.wavelengths is None else x, values)
            return with_references(Recipe(), like={"chosen pixel": spectrum})

        with self._activity.reporting():
            scene = self._session.current.scene()
            self._take(self._session.current, LIKE, read, "Reading the pixel")

    def ask_clean_files(self) -> None:
        if paths := dialogs.files_to_open(self._session.window, "Choose clean scans", IMAGES):
            self.use_clean(paths)

    def ask_clean_folder(self) -> None:
        if folder := dialogs.folder(self._session.window, "Choose the folder of clean scans"):
            self.use_clean([folder])

    def use_other_images(self) -> None:
        """Take every other open image for a clean scan."""
        with self._activity.reporting():
            if not (others := self._session.others()):
                raise ValueError("Open the clean scans first, and then the one to search.")
            self.use_clean([image.scene() for image in others])

    def use_clean(self, scans: Sequence[Scene | Path]) -> None:
        """Learn from them, on the bands and the region that are set now."""
        image = self._session.current
        recipe = settings.applicable(image.settings).replace(**image.reading())
        learn = partial(with_references, recipe, normal=list(scans))
        self._take(image, NORMAL, learn, "Learning from the clean scans")

    def ask_earlier(self) -> None:
        if path := dialogs.file_to_open(self._session.window, "Choose the earlier image", IMAGES):
            self._session.current.look_for(SINCE, path)

    def _some_of(self, spectra: Spectra) -> Spectra | None:
        if len(spectra) <= FEW_SPECTRA:
            return spectra
        question = (
            f"There are {len(spectra):,} spectra. Type words of the names that you want, with "
            "commas between them, or nothing for all."
        )
        typed = dialogs.type_in(self._session.window, "Which spectra?", question, "")
        if typed is None:
            return None
        words = [word for word in typed.split(",") if word.strip()]
        return spectra.named(*words) if words else spectra

    def _take(self, image: ImageState, question: str, job: Callable[[], Any], doing: str) -> None:
        """`job` gives a recipe that holds the reference."""

        def finish(recipe: Recipe) -> None:
            image.look_for(question, getattr(recipe, question))
            self._activity.say("Press Run.")

        self._activity.start(doing, job, finish)
