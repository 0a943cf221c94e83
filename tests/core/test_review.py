import json
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import levar
from levar.detection.facts import AtPeaks, AtPoints, joined
from levar.evaluation.thresholds import flag
from levar.objects.spectra import pixel_spectrum
from levar.objects.table import stored_facts


def hills(*peaks, noise=0.0, width=4):
    """Round hills of the given (column, height) along row 30."""
    rows, columns = np.indices((60, 120))
    score = 1 + noise * np.random.default_rng(0).normal(size=rows.shape)
    for column, height in peaks:
        score += height * np.exp(-((rows - 30) ** 2 + (columns - column) ** 2) / (2 * width**2))
    return score


def decided(score, column, decision, review=None, **options):
    review = levar.Review() if review is None else review
    found = levar.segment(score, review=review, **options)
    review.decide(found, found.labels[30, column], decision)
    return review


def test_an_accepted_object_outlives_the_threshold_and_the_size_limits():
    score = hills((30, 9), (80, 5))
    review = decided(score, 80, "accepted")
    own = levar.segment(score).labels == 2
    for options in ({"threshold": 50}, {"min_area": 999}, {"max_area": 1}):
        found = levar.segment(score, review=review, **options)
        np.testing.assert_array_equal(found.mask, own)
        assert found.table["decision"].tolist() == ["accepted"]
    lower = levar.segment(score, review=review, threshold=2)
    np.testing.assert_array_equal(lower.labels == 2, own)
    np.testing.assert_array_equal(lower.mask[:, :55], score[:, :55] > 2)
    assert lower.table["decision"].tolist() == ["", "accepted"]


def test_an_acceptance_that_an_earlier_release_stored_follows_the_threshold_as_it_did():
    score = hills((30, 9))
    stored = {"marks": [{"kind": "accepted", "plane": [], "runs": [[30, 29, 3]]}]}
    found = levar.segment(score, threshold=2, review=levar.Review.from_dict(stored))
    np.testing.assert_array_equal(found.mask, score > 2)
    assert found.table["decision"].tolist() == ["accepted"]


@pytest.mark.parametrize("noise", [0, 0.15])
@pytest.mark.parametrize("threshold", [2, 3, 4, 8])
def test_a_rejected_object_keeps_its_outline_and_leaves_no_rim(threshold, noise):
    score = hills((30, 9), (80, 12), noise=noise)
    plain = levar.segment(score, threshold=threshold)
    found = levar.segment(score, threshold=threshold, review=decided(score, 30, "rejected"))
    np.testing.assert_array_equal(found.labels == 2, levar.segment(score).labels == 2)
    np.testing.assert_array_equal(found.mask, plain.mask & (plain.labels != 2))
    assert (found.count, found.flagged_pixels) == (plain.count - 1, found.mask.sum())
    assert found.table["decision"][:2].tolist() == ["", "rejected"]


@pytest.mark.parametrize(("rejected", "other"), [(9, 9), (1000, 4), (5, 50), (9, 2.5)])
def test_a_rejected_object_does_not_swallow_one_that_merges_with_it(rejected, other):
    score = hills((30, rejected), (52, other))
    review = decided(score, 30, "rejected")
    assert levar.segment(score, threshold=1.1).count == 1
    found = levar.segment(score, threshold=1.1, review=review)
    assert (found.count, len(found.table)) == (1, 2)
    assert found.mask[30, 48:58].all()
    assert not found.mask[:, :38].any()
    lazy = levar.segment(da.from_array(score, 35), threshold=1.1, review=review)
    np.testing.assert_array_equal(lazy.labels, found.labels)


@pytest.mark.parametrize("side", [50, 200])
def test_a_rejection_does_not_take_a_flood_with_it(side):
    score = np.ones((side, side))
    score[30, 30] = 9
    found = levar.segment(score, threshold=0, review=decided(score, 30, "rejected"))
    assert found.flagged_pixels == score.size - 9  # with a gap around it


def test_decisions_outlive_a_run_on_another_scale():
    first = hills((30, 9), (80, 12))
    review = decided(first, 80, "accepted", decided(first, 30, "rejected"))
    found = levar.segment(10 * hills((31, 9), (81, 12), noise=0.05), threshold=30, review=review)
    assert found.table["decision"].tolist() == ["accepted", "rejected"]


def test_a_decision_can_be_changed_and_withdrawn_at_any_threshold():
    score = hills((30, 9))
    review = decided(score, 30, "rejected")
    decided(score, 30, "accepted", review, threshold=8)
    assert levar.segment(score, review=review).table["decision"].tolist() == ["accepted"]
    decided(score, 30, "", review, threshold=2)
    assert not review


def test_a_decision_on_one_piece_leaves_the_other():
    score = hills((30, 9), (46, 8))
    review = decided(score, 30, "rejected", threshold=2)
    review.paint((np.arange(60), 38), False)
    decided(score, 46, "accepted", review, threshold=6)
    found = levar.segment(score, threshold=6, review=review)
    assert found.table["decision"].tolist() == ["rejected", "accepted"]


def many_hills(side=300):
    rows, columns = np.indices((side, side)) % 10 - 5
    heights = np.random.default_rng(0).uniform(4, 9, (side // 10,) * 2).repeat(10, 0).repeat(10, 1)
    return 1 + heights * np.exp(-(rows**2 + columns**2) / 6)


@pytest.mark.parametrize("threshold", [1.2, 3, 4, 6])
def test_many_decisions_at_once_are_those_made_one_by_one(threshold):
    score = many_hills(60)
    found = levar.segment(score)
    at_once, in_turn = levar.Review(), levar.Review()
    at_once.decide(found, np.arange(1, 37, 2), "rejected")
    for label in range(1, 37, 2):
        in_turn.decide(found, label, "rejected")
    assert at_once.decisions == in_turn.decisions == 18
    first, second = (
        levar.segment(score, threshold=threshold, review=r) for r in (at_once, in_turn)
    )
    np.testing.assert_array_equal(first.mask, second.mask)
    tops = tuple(found.table[name] for name in ("peak_row", "peak_col"))
    np.testing.assert_array_equal(first.mask[tops], (score[tops] > threshold) & (np.arange(36) % 2))


def test_one_of_many_decisions_can_be_changed_while_the_others_are_out_of_sight():
    score, review = many_hills(), levar.Review()
    review.decide(levar.segment(score), range(1, 901), "rejected", example=False)
    review.decide(levar.segment(score, threshold=9.5, review=review), 1, "accepted")
    review = levar.Review.from_dict(json.loads(json.dumps(review.to_dict())))
    found = levar.segment(score, threshold=3, review=review)
    assert (found.count, len(found.table), review.decisions) == (1, 900, 900)
    assert [len(review.examples(decision)) for decision in ("accepted", "rejected")] == [1, 0]


def outlines_by_label(found):
    return {label: found.runs_of(label).positions().tolist() for label in found.table["label"]}


@pytest.mark.parametrize("seed", range(5))
def test_whatever_is_done_an_object_keeps_its_label_and_a_decided_one_its_outline(seed):
    score, rng, review = many_hills(80), np.random.default_rng(seed), levar.Review()
    options, labels, outlines = {"threshold": 7}, {}, {}
    for step in range(25):
        found = levar.segment(score, review=review, **options)
        now = outlines_by_label(found)
        assert all(now[label] == pixels for label, pixels in outlines.items())
        assert all(found.labels[top] in (0, label) for top, label in labels.items())
        assert ndimage.label(found.labels, np.ones((3, 3)))[1] == len(found.table)
        action = rng.choice(["decide", "add", "tune"]) if step else "decide"
        if action == "tune":
            options = {"threshold": rng.uniform(2, 9), "min_area": int(rng.integers(1, 12))}
            continue
        if action == "add":
            review.accept_at(found, 10 * rng.integers(8, size=2) + 5)
        else:
            label = rng.choice(found.table["label"])
            review.decide(found, label, rng.choice(["accepted", "rejected"]))
            outlines[label] = now[label]
        labels |= {
            row[1:]: row[0] for row in found.table[["label", "peak_row", "peak_col"]].tolist()
        }
        review = levar.Review.from_dict(json.loads(json.dumps(review.to_dict())))


def test_painting_on_a_list_changes_no_label():
    score, review = hills((20, 9), (60, 8), (100, 7)), levar.Review()
    found = levar.segment(score)
    review.paint(np.nonzero(found.labels == 1), False, found)
    review.paint(([30], [60]), False, found)  # the peak of the second
    review.paint(([5], [5]), True, found)
    assert levar.segment(score, review=review).labels[[30, 30, 5], [61, 100, 5]].tolist() == [
        2,
        3,
        4,
    ]


def test_kinds_start_as_the_detectors_and_are_corrected_counted_and_saved():
    points = {"row": [30, 30, 30], "col": [20, 60, 100], "kind": ["red", "red", "brown"]}
    result = levar.Detection(hills((20, 9), (60, 8), (100, 7)), 4.0, facts=AtPoints(points))
    found, review = levar.segment(result), levar.Review()
    assert found.kinds == {"brown": 1, "red": 2}
    review.decide(found, 2, "accepted", kind=" a  pustule\n")
    review.name(found, 1, "")
    review = levar.Review.from_dict(json.loads(json.dumps(review.to_dict())))
    named = levar.segment(result, threshold=3, review=review)
    assert named.table[["decision", "kind"]].tolist() == [
        ("", ""),
        ("accepted", "a pustule"),
        ("", "brown"),
    ]
    assert review.decisions == 2
    review.decide(named, 3, "rejected")
    assert levar.segment(result, review=review).kinds == {"a pustule": 1}
    with pytest.raises(TypeError, match="not 3"):
        review.name(found, 1, 3)
    with pytest.raises(ValueError, match="at most 80"):
        review.name(found, 1, "x" * 81)


def test_the_checksum_follows_what_counts_and_nothing_else():
    score = hills((30, 9), (80, 5))
    plain = levar.segment(score)
    renamed = levar.Review()
    renamed.name(plain, 1, "mole")
    assert levar.segment(score, review=decided(score, 30, "accepted")).checksum == plain.checksum
    others = [{"review": decided(score, 30, "rejected")}, {"review": renamed}, {"threshold": 3}, {}]
    assert len({levar.segment(score, **options).checksum for options in others}) == 4


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_a_detectors_facts_reach_the_table_and_can_be_stored(wrap):
    columns = wrap(np.indices((60, 120))[1])
    at_peaks = AtPeaks({"x2": 2 * columns, "side": columns // 60}, {"side": ("left", "right")})
    facts = joined(at_peaks, AtPoints({"row": [31], "col": [80], "depth": [0.5]}))
    result = levar.Detection(hills((30, 9), (80, 5)), 4.0, facts=facts)
    stored = json.loads(json.dumps(stored_facts(levar.segment(result)), allow_nan=False))
    for each in (result, replace(result, facts=AtPoints(stored))):
        table = levar.segment(each).table
        assert table[["x2", "side"]].tolist() == [(60, "left"), (160, "right")]
        np.testing.assert_array_equal(table["depth"], [np.nan, 0.5])
        assert len(levar.segment(each, threshold=99).table["side"]) == 0


def test_a_spot_added_by_hand_is_outlined_from_the_image_or_has_no_size(tmp_path):
    rows, columns = np.indices((300, 300))
    mole = np.hypot(rows - 100, columns - 100) <= 25  # 15 mm wide
    photo = np.where(mole[..., None], (120, 80, 60), (210, 160, 140))
    photo = np.random.default_rng(0).normal(photo, 1).astype("u1")
    scene = levar.Scene(photo, channel_axis=-1, pixel_size=0.3)
    analysis = levar.analyse(scene, detector="spots", threshold=1e6)
    reopened = levar.reopen(levar.export(analysis, tmp_path)[0]).analysis()
    for each in (analysis, reopened):
        review = levar.Review()
        for position in ((105, 95), (250, 250)):
            review.accept_at(each.replace(review=review).found, position, scene)
        table = each.replace(review=review).found.table
        assert table[["label", "decision", "kind"]].tolist() == [
            (1, "accepted", "brown"),
            (2, "accepted", ""),
        ]
        np.testing.assert_allclose(table["width_mm"], [15, np.nan], rtol=0.1)


def test_a_missed_target_is_accepted_with_its_outline():
    score, review = hills((30, 9), (80, 2), noise=0.02), levar.Review()
    score[0, 0] = np.nan
    review.paint(([30], [81]), False)
    for position in ((30, 80), (30, 31), (50.2, 109.8)):
        review.accept_at(levar.segment(score, review=review), position)
    found = levar.segment(score, review=review)
    assert found.table["decision"].tolist() == ["accepted"] * 3
    half_height = np.pi * 2 * np.log(2) * 4**2
    assert found.table["area"][1:].tolist() == [pytest.approx(half_height, rel=0.1), 1]
    assert found.mask[[30, 50], [81, 110]].all()
    with pytest.raises(ValueError, match="has no score"):
        review.accept_at(found, (0, 0))


def test_the_spectrum_of_a_pixel_has_gaps_for_no_data_and_bad_bands():
    cube = np.arange(60).reshape(3, 4, 5)
    scene = levar.Scene(cube, [400, 500, 600], nodata=27, good_bands=[1, 1, 0], channel_axis=0)
    np.testing.assert_array_equal(
        pixel_spectrum(scene, 1, 2), [[400, 500, 600], [7, np.nan, np.nan]]
    )
    stack = levar.Scene(np.stack([cube, -cube]), channel_axis=1)
    assert pixel_spectrum(stack.plane_at(1), 1, 2)[1].tolist() == [-7, -27, -47]
    with pytest.raises(ValueError, match="outside the image"):
        pixel_spectrum(scene, 4, 0)


def test_a_review_laid_over_an_older_one_keeps_what_it_leaves_open():
    score = hills((30, 9), (80, 12))
    older = decided(score, 80, "rejected", decided(score, 30, "rejected"))
    older.paint(([5, 9], [5, 9]), True)
    newer = decided(score, 30, "accepted", threshold=8)
    newer.paint(([9], [9]), False)
    found = levar.segment(score, review=newer.over(older))
    assert found.table["decision"].tolist() == ["rejected", "accepted", ""]
    assert found.mask[[5, 9, 30], [5, 9, 30]].tolist() == [True, False, True]
    assert older.over(older) == older


def test_painting_wins_but_never_flags_nan():
    score = hills((30, 9), (80, 12))
    score[5, 6] = np.nan
    review = decided(score, 80, "accepted", decided(score, 30, "rejected"))
    review.paint(([5, 5, 30, 9], [5, 6, 30, 9]), True)
    review.paint(([30, 9], [80, 9]), False)
    for threshold in (2, 4, 99):
        found = levar.segment(
            score, threshold=threshold, min_area=5, fill_holes=True, review=review
        )
        assert found.mask[[5, 30, 5, 30, 9], [5, 30, 6, 80, 9]].tolist() == [1, 1, 0, 0, 0]


def test_a_painted_object_can_be_rejected_and_restored():
    score, review = hills(), levar.Review()
    review.paint((30, np.arange(28, 33)), True)
    painted = review.copy()
    found = levar.segment(score, review=decided(score, 30, "rejected", review))
    assert (found.count, found.table["area"].tolist()) == (0, [5])
    assert decided(score, 30, "", review) == painted


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_the_preview_matches_the_full_answer(dtype):
    score = hills((30, 9), (80, 5))
    score[2, 2] = np.nan
    review = decided(score, 80, "accepted", decided(score, 30, "rejected"))
    mask = np.empty(score.shape, dtype)
    for indices, flagged in ((([1, 2, 30], [1, 2, 30]), True), (([30], [80]), False)):
        review.paint(indices, flagged)
        review.apply(flag(score, 7, mask), score)
        np.testing.assert_array_equal(mask, levar.segment(score, threshold=7, review=review).mask)


def test_a_review_of_a_stack_round_trips_through_json():
    score = np.broadcast_to(hills((30, 9)), (2, 2, 60, 120))
    review = levar.Review()
    review.decide(levar.segment(score), 3, "rejected")
    review.paint(([0, 1], [1, 1], [2, 3], [4, 5]), True)
    again = levar.Review.from_dict(json.loads(json.dumps(review.to_dict())))
    assert again == review
    mask = levar.segment(score, review=again).mask
    assert mask[:, :, 30, 30].tolist() == [[1, 1], [0, 1]]
    assert np.argwhere(mask[:, :, :9]).tolist() == [[0, 1, 2, 4], [1, 1, 3, 5]]
    review.clear()
    assert again
    assert not review


def test_bad_input_is_named():
    score = hills((30, 9))
    found, review = levar.segment(score), decided(score, 30, "accepted")
    with pytest.raises(ValueError, match="no object 2"):
        review.decide(found, 2, "accepted")
    with pytest.raises(ValueError, match="'maybe'"):
        review.decide(found, 1, "maybe")
    with pytest.raises(ValueError, match="-1"):
        review.paint(([-1], [0]), True)
    for other in (score[:20], score[None]):
        with pytest.raises(ValueError, match="another image"):
            levar.segment(other, review=review)
    for saved in ({}, {"marks": [{"kind": "painted", "plane": [], "runs": [[1, 1, -4]]}]}):
        with pytest.raises(ValueError, match="not a saved review"):
            levar.Review.from_dict(saved)
