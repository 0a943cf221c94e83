"""What a tuning has found, in words."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from napari_levar.session.tuning import Tuning

ROC_NEEDS = "ROC needs a truth layer: a Labels or Shapes layer that marks the known anomalies."


def counts(tuning: "Tuning") -> str:
    counted = tuning.counted
    if counted is None:
        return "Counting…" if tuning.busy else ""
    share = 100 * counted.pixels / max(counted.found.valid_pixels, 1)
    text = f"{plural(counted.objects, 'object')}, {counted.pixels:,} px ({share:.3g}%)"
    if tuning.busy:
        return f"{text} …"
    return f"{text}. {tuning.note}" if tuning.note else text


def roc(tuning: "Tuning") -> str:
    """The area under the curves, or what is missing for them."""
    if (curve := tuning.curve) is not None:
        return f"AUC {curve.auc:.4f}, average precision {curve.average_precision:.3f}"
    problem = tuning.scored and tuning.scored.truth_problem
    return f"There is no ROC curve. {problem}" if problem else ROC_NEEDS


def agreement(tuning: "Tuning") -> str:
    shares = tuning.counted and tuning.counted.agreement
    if not shares:
        return ""
    return (
        f"By pixel: precision {percent(shares.pixel_precision)}, "
        f"recall {percent(shares.pixel_recall)}\n"
        f"By object: precision {percent(shares.object_precision)}, "
        f"recall {percent(shares.object_recall)}"
    )


def percent(share: float) -> str:
    return "n/a" if math.isnan(share) else f"{share:.0%}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
