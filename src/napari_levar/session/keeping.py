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
        self._review, self._recipe = Review(), Recipe()  # as last saved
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
                path = tuning.own.scene and tuning.own.scene.path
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
        retuned = review and not tuning.counting and tuning.recipe != self._recipe
        if review is self._review and not retuned:
            return
        first, saved, self._saved = self._saved == datetime.min, self._saved, kept.saved
        # At first, or after another window has written: nobody's decisions may be overwritten.
        if (
            saved != self._saved
            and (theirs := kept.review)
            and theirs not in (self._review, review)
        ):
            self._restore(theirs, kept.recipe if first else None)
            return
        parts: dict[str, object] = {} if review is self._review else {"review": review}
        if tuning.own is not None:  # without the lesson, which comes back with the review
            self._recipe = tuning.recipe
            parts["recipe"] = tuning.recipe.replace(taught=tuning.own.recipe.taught)
        kept.keep(**parts)
        self._review, self._saved = review, kept.saved

    def _restore(self, theirs: Review, recipe: Recipe | None) -> None:
        """Lay the newer decisions over the older ones, as one step that can be undone."""
        tuning, when = self._tuning, self._saved
        review = tuning.review.over(theirs) if recipe is None else theirs.over(tuning.review)
        tuning.set_review(review)
        if recipe is not None and tuning.own is not None:
            tuning.update(**carry.tuned_settings(recipe, tuning.recipe))
        tuning.say(f"Brought back {plural(theirs.decisions, 'decision')} of {when:%d %b %H:%M}.")
