"""What a result has found, in words. Every dock words it the same."""

from collections.abc import Sized

from levar import Agreement, Analysis
from levar.base.points import is_points
from levar.objects.agreement import percent
from napari_levar.session.result import Result

ROC_NEEDS = "ROC needs a truth layer."
OUTDATED = "The settings have changed. Press Run."


def summary(result: Result) -> str:
    """One line on what was found, and further lines with the figures behind it."""
    if result.found is None or result.counted is None:
        return "Counting…" if result.counting else ""
    line = _objects(result)
    if result.recipe.normal:
        line = f"{'Fail' if result.found.count else 'Pass'}: {line}"
    if result.unaided is not None and result.unaided is not result.counted:
        line += f" {_edits(result)}"
    elif (matched := result.counted.agreement) is not None:
        line += f"; {_matches(matched)}"
    line += " …" * result.counting
    if result.truth_problem:
        line += "; no ROC"
    lines = [". ".join(filter(None, [line, result.note])), _counts(result), roc(result)]
    return "\n".join(lines)


def _counts(result: Result) -> str:
    """How many pixels are flagged, and how many objects without the user's part."""
    found = result.found
    assert found is not None
    pixels = result.shortlist.pixels
    text = f"{pixels:,} px are flagged ({100 * pixels / max(found.valid_pixels, 1):.3g}%)."
    if result.unaided is not None and result.unaided is not result.counted:
        text += f" {_own_name(result.unaided)}: {plural(result.unaided.found.count, 'object')}."
    return text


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


def counted_notes(notes: Sized) -> str:
    """The end of a message's first line, when the notes themselves follow it."""
    return f" {plural(len(notes), 'note')}." if notes else ""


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


def _matches(matched: Agreement) -> str:
    return f"{matched.matches:,} of {matched.true_objects:,} found, {matched.false_objects:,} false"


def _figures(analysis: Analysis) -> str:
    """The AUC flatters, so the false and the missed objects stand beside it."""
    matched = analysis.agreement
    assert matched is not None
    parts = [_matches(matched)]
    if matched.unscored_objects:
        parts.append(f"{matched.unscored_objects:,} missed for lack of a score")
    if matched.left_out_objects:
        parts.append(f"{matched.left_out_objects:,} more outside the region")
    return _areas(analysis) + ", ".join(parts)
