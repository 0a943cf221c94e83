"""Saving a review as it is made, and bringing it back."""

from datetime import datetime

from levar import Recipe, Review
from levar.base.errors import explain
from levar.workflow.kept import Kept
from napari_levar.session import carry
from napari_levar.session.readout import plural
from napari_levar.session.tuning import Tuning


class Keeper:
    """Keeps one tuning's review in the user's data folder, if its image has a file."""

    def __init__(self, tuning: Tuning) -> None:
        self._tuning = tuning
        self._image: tuple[object, ...] = ()
        self._kept: Kept | None = None
        self._review = Review()  # as last saved
        self._settings: tuple[Recipe, bool] | None = None
        self._saved = datetime.min
        tuning.changed.connect(self._follow)

    @property
    def at_stake(self) -> int:
        """How many decisions are neither kept nor exported."""
        review = self._tuning.review
        return 0 if review is self._review or review is self._tuning.exported else review.decisions

    def _follow(self) -> None:
        tuning = self._tuning
        try:
            if tuning.own is not None:
                path = tuning.own.scene.path if tuning.own.scene else None
                image = (path, tuning.shape, tuning.own.recipe.variable)
                if image != self._image:
                    self._image, self._kept = image, None
                    self._review, self._saved = Review(), datetime.min
                    self._kept = None if path is None else Kept.of(path, *image[1:])
            if self._kept is not None:
                self._keep(self._kept)
        except (OSError, ValueError) as error:
            if tuning.review:
                tuning.note = f"Your decisions cannot be kept, so export them. {explain(error)}"

    def _keep(self, kept: Kept) -> None:
        tuning, review = self._tuning, self._tuning.review
        settings = tuning.recipe, tuning.teaching.on
        retuned = review and not tuning.counting and settings != self._settings
        if review is self._review and not retuned:
            return
        # At first, or after another window has written: nobody's decisions may be overwritten.
        if (saved := kept.saved) != self._saved:
            theirs, first = kept.review, self._saved == datetime.min
            recipe, self._saved = kept.recipe if first else None, saved
            if theirs and theirs not in (self._review, review):
                self._restore(theirs, recipe, kept.teaching)
                return
        parts: dict[str, object] = {} if review is self._review else {"review": review}
        if tuning.own is not None:  # without the lesson, which comes back with the review
            recipe = tuning.recipe.replace(taught=tuning.own.recipe.taught)
            parts |= {"recipe": recipe, "teaching": tuning.teaching.on}
        kept.keep(**parts)
        self._review, self._settings, self._saved = review, settings, kept.saved

    def _restore(self, theirs: Review, recipe: Recipe | None, teaching: bool) -> None:
        """Lay the newer decisions over the older ones, as one step that can be undone.

        With a `recipe`, they are of an earlier sitting, whose settings come back too.
        """
        tuning, when = self._tuning, self._saved
        if recipe is None:
            tuning.set_review(tuning.review.over(theirs))
        else:
            tuning.teaching.on = teaching
            tuning.set_review(theirs.over(tuning.review))
            tuning.update(**carry.tuned_settings(recipe, tuning.recipe))
        tuning.say(f"Brought back {plural(theirs.decisions, 'decision')} of {when:%d %b %H:%M}.")
