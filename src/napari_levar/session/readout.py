"""What a tuning has found, in words. Every dock words it the same."""

from levar import Analysis
from levar.base.points import is_points
from levar.objects.agreement import percent
from napari_levar.session.tuning import Tuning

ROC_NEEDS = "ROC needs a truth layer."


def counts(tuning: Tuning) -> str:
    if (found := tuning.found) is None:
        return "Counting…" if tuning.counting else ""
    pixels = tuning.shortlist.pixels
    text = f"{_objects(tuning)}, {pixels:,} px ({100 * pixels / max(found.valid_pixels, 1):.3g}%)"
    if tuning.alone is not None and tuning.alone is not tuning.counted:
        text += (
            f" {_edits(tuning)}; {_own_name(tuning.alone).lower()}: {tuning.alone.found.count:,}"
        )
    return f"{text} …" if tuning.counting else ". ".join(filter(None, [text, tuning.note]))


def progress(tuning: Tuning) -> str:
    """How far the review has come."""
    if tuning.found is None:
        return "There are no objects yet."
    accepted, undecided, rejected = map(tuning.shortlist.tally.get, ("accepted", "", "rejected"))
    rejected_too = f" ({rejected:,} ✗)" if rejected else ""  # the word would not fit the dock
    return f"{_objects(tuning)}: {accepted:,} accepted, {undecided:,} undecided{rejected_too}"


def roc(tuning: Tuning) -> str:
    """The area under the curves with the false objects, or what is missing for them."""
    own, alone = tuning.own, tuning.alone
    if own is None or (own.curve is None and not is_points(own.full_truth)):
        problem = tuning.truth_problem
        return f"There is no ROC curve. {problem}" if problem else ROC_NEEDS
    if alone is None or alone.truth is not own.truth:
        return _areas(own).removesuffix("; ")
    if tuning.counted is None or tuning.counted is alone:
        return ("With teaching: " if alone.detection.recipe.taught else "") + _figures(alone)
    edits = _edits(tuning).capitalize()
    return f"{_own_name(alone)}: {_figures(alone)}\n{edits}: {_figures(tuning.counted)}"


def agreement(tuning: Tuning) -> str:
    """Precision and recall: the detector's own, and then those with decisions or teaching."""
    own, edited = (each.agreement if each else None for each in (tuning.alone, tuning.counted))
    if own is None or edited is None:
        return ""
    lines = []
    for kind in ("object", "pixel") if edited.true_pixels else ("object",):
        shares = [
            f"precision {percent(getattr(each, f'{kind}_precision'))}, "
            f"recall {percent(getattr(each, f'{kind}_recall'))}"
            for each in (own, edited)
        ]
        beside = "" if own is edited else f"; {_edits(tuning)}, {shares[1]}"
        lines.append(f"By {kind}: {shares[0]}{beside}")
    return "\n".join(lines)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _objects(tuning: Tuning) -> str:
    tally = tuning.shortlist.tally
    return plural(tally["accepted"] + tally[""], "object")


def _own_name(alone: Analysis) -> str:
    """Reopened work holds only its taught score."""
    return "Detector alone" if alone.detection.recipe.taught is None else "With teaching alone"


def _edits(tuning: Tuning) -> str:
    assert tuning.counted is not None and tuning.alone is not None
    taught = tuning.counted.detection is not tuning.alone.detection
    return "with " + " and ".join(
        ["your review"] * bool(tuning.counted.review) + ["teaching"] * taught
    )


def _areas(analysis: Analysis) -> str:
    """Points give no curve."""
    curve = analysis.curve
    return "" if curve is None else f"AUC {curve.auc:.4f}, AP {curve.average_precision:.3f}; "


def _figures(analysis: Analysis) -> str:
    """The AUC flatters, so the false and the missed objects stand beside it."""
    matched = analysis.agreement
    assert matched is not None
    parts = [f"{matched.matches:,} of {matched.true_objects:,} found"]
    parts.append(f"{matched.false_objects:,} false")
    if matched.unscored_objects:
        parts.append(f"{matched.unscored_objects:,} missed for lack of a score")
    if matched.left_out_objects:
        parts.append(f"{matched.left_out_objects:,} more outside the region")
    return _areas(analysis) + ", ".join(parts)
