"""Saving a review as it is made, and bringing it back."""

from datetime import datetime

from levar import Recipe, Review
from levar.base.errors import explain
from levar.workflow.kept import Kept
from napari_levar.session import settings
from napari_levar.session.readout import plural
from napari_levar.session.result import Result


class Keeper:
    """Keeps one result's review in its image's record, if the image has a file."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._image: tuple[object, ...] = ()
        self._kept: Kept | None = None
        self._review = Review()  # as last saved
        self._recipe: Recipe | None = None
        self._saved = datetime.min
        result.changed.connect(self._follow)

    @property
    def unsaved_decisions(self) -> int:
        """How many decisions are neither kept nor exported."""
        review = self._result.review
        return 0 if review is self._review or review is self._result.exported else review.decisions

    def _follow(self) -> None:
        result = self._result
        try:
            if result.run is not None:
                path = result.run.scene.path if result.run.scene else None
                image = (path, result.shape, result.run.recipe.variable)
                if image != self._image:
                    self._image = image
                    self._kept = None  # also if the file cannot be read
                    self._review = Review()
                    self._saved = datetime.min
                    self._kept = None if path is None else Kept.of(path, *image[1:])
            if self._kept is not None:
                self._keep(self._kept)
        except (OSError, ValueError) as error:
            if result.review:
                result.note = f"Your decisions cannot be kept, so export them. {explain(error)}"

    def _keep(self, kept: Kept) -> None:
        result = self._result
        review = result.review
        retuned = review and not result.counting and result.recipe != self._recipe
        if review is self._review and not retuned:
            return
        # At first, or after another window has written: nobody's decisions may be overwritten.
        if (saved := kept.saved) != self._saved:
            theirs = kept.work.review
            recipe = kept.recipe if self._saved == datetime.min else None
            self._saved = saved
            if theirs and theirs not in (self._review, review):
                self._restore(theirs, recipe)
                return
        parts = {} if review is self._review else {"review": review}
        kept.keep(result.recipe if result.run is not None else None, **parts)
        self._review = review
        self._recipe = result.recipe
        self._saved = kept.saved

    def _restore(self, theirs: Review, recipe: Recipe | None) -> None:
        """Lay the newer decisions over the older ones, as one step that can be undone.

        With a `recipe`, they are of an earlier sitting, whose settings come back too.
        """
        result = self._result
        when = self._saved
        if recipe is None:
            result.set_review(result.review.over(theirs))
        else:
            result.set_review(theirs.over(result.review))
            resumed = settings.resumed(result.recipe, recipe)
            result.update(**settings.values(resumed, settings.TUNED))
        result.say(f"Brought back {plural(theirs.decisions, 'decision')} of {when:%d %b %H:%M}.")
