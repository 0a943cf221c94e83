"""What a result has found, in words. Every dock words it the same."""

from levar import Analysis
from levar.base.points import is_points
from levar.objects.agreement import percent
from napari_levar.session.result import Result

ROC_NEEDS = "ROC needs a truth layer."
OUTDATED = "These figures are of earlier settings. Press Run."


def counts(result: Result) -> str:
    """How many objects and pixels are flagged, and the result's note."""
    if (found := result.found) is None:
        return "Counting…" if result.counting else ""
    pixels = result.shortlist.pixels
    text = f"{_objects(result)}, {pixels:,} px ({100 * pixels / max(found.valid_pixels, 1):.3g}%)"
    if result.unaided is not None and result.unaided is not result.counted:
        unaided = f"{_own_name(result.unaided).lower()}: {result.unaided.found.count:,}"
        text += f" {_edits(result)}; {unaided}"
    return f"{text} …" if result.counting else ". ".join(filter(None, [text, result.note]))


def progress(result: Result) -> str:
    """How far the review has come."""
    if result.found is None:
        return "There are no objects yet."
    tally = result.shortlist.tally
    accepted = tally["accepted"]
    undecided = tally[""]
    rejected = tally["rejected"]
    rejected_too = f" ({rejected:,} ✗)" if rejected else ""  # the word would not fit the dock
    return f"{_objects(result)}: {accepted:,} accepted, {undecided:,} undecided{rejected_too}"


def roc(result: Result) -> str:
    """The area under the curves with the false objects, or what is missing for them."""
    own = result.run
    unaided = result.unaided
    if own is None or (own.curve is None and not is_points(own.full_truth)):
        problem = result.truth_problem
        return f"There is no ROC curve. {problem}" if problem else ROC_NEEDS
    if unaided is None or unaided.truth is not own.truth:
        return _areas(own).removesuffix("; ")
    if result.counted is None or result.counted is unaided:
        return ("With teaching: " if unaided.detection.recipe.taught else "") + _figures(unaided)
    edits = _edits(result).capitalize()
    return f"{_own_name(unaided)}: {_figures(unaided)}\n{edits}: {_figures(result.counted)}"


def agreement(result: Result) -> str:
    """Precision and recall: the detector's own, and then those with decisions or teaching."""
    own = result.unaided.agreement if result.unaided else None
    edited = result.counted.agreement if result.counted else None
    if own is None or edited is None:
        return ""
    lines = []
    for kind in ("object", "pixel") if edited.true_pixels else ("object",):
        shares = [
            f"precision {percent(getattr(each, f'{kind}_precision'))}, "
            f"recall {percent(getattr(each, f'{kind}_recall'))}"
            for each in (own, edited)
        ]
        beside = "" if own is edited else f"; {_edits(result)}, {shares[1]}"
        lines.append(f"By {kind}: {shares[0]}{beside}")
    return "\n".join(lines)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _objects(result: Result) -> str:
    tally = result.shortlist.tally
    return plural(tally["accepted"] + tally[""], "object")


def _own_name(unaided: Analysis) -> str:
    """Reopened work holds only its taught score."""
    return "Detector alone" if unaided.detection.recipe.taught is None else "With teaching alone"


def _edits(result: Result) -> str:
    assert result.counted is not None and result.unaided is not None
    edits = ["your review"] if result.counted.review else []
    if result.counted.detection is not result.unaided.detection:
        edits.append("teaching")
    return f"with {' and '.join(edits)}"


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
