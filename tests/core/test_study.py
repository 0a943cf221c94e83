import numpy as np
import pytest
from scipy import ndimage

import levar


def marked(true, false, name="image"):
    """An analysis with one-pixel objects of these heights, and a point on each true one."""
    score = 1 + 0.01 * np.random.default_rng(0).random((20, 400))
    columns = 5 + 8 * np.arange(len(true) + len(false))
    score[10, columns] = [*true, *false]
    points = [(10, column) for column in columns[: len(true)]]
    scene = levar.Scene(score, name=name)
    return levar.Analysis.of_score(score, scene).replace(truth=points)


def test_the_threshold_lies_well_inside_the_gap_between_true_and_false():
    study = levar.study([marked([20, 30] * 6, [3, 4]), marked([25, 90] * 6, [5]), marked([], [4])])
    assert study.threshold == pytest.approx(1 + (4 * 19) ** 0.5, rel=0.1)
    assert study.recipe == levar.Recipe(threshold=study.threshold)
    assert [row["objects"] for row in study.rows] == [12, 12, 0]
    assert study.held_out.object_f1 == 1
    assert study.reliable
    assert str(study).endswith("over 24 marked object(s). That is good enough to count with.")


@pytest.mark.parametrize("seed", range(3))
def test_the_search_comes_close_to_trying_every_threshold(seed):
    rng = np.random.default_rng(seed)
    true, false = 2 + rng.lognormal(2, 0.5, (4, 20)), 2 + rng.lognormal(1, 0.5, (4, 25))
    best = max(
        2 * (true >= at).sum() / (true.size + (true >= at).sum() + (false >= at).sum())
        for at in true.ravel()
    )
    study = levar.study(list(map(marked, true, false)))
    assert best - 0.02 < study.agreement.object_f1 <= best
    assert study.held_out.object_f1 <= study.agreement.object_f1


def test_images_that_need_different_thresholds_are_too_poor_to_count_with():
    study = levar.study([marked([5] * 9, [3] * 30), marked([50] * 10, [20] * 30)])
    assert study.agreement.object_precision == 1
    # Left out, the first gets a threshold above all its marks, and the second one below all.
    assert (study.held_out.matches, study.held_out.false_objects) == (10, 30)
    assert not study.reliable
    assert "too poor to count with" in study.verdict


def test_one_image_gives_no_fair_figure():
    study = levar.study(marked([20, 30], [3]))
    assert (study.held_out, study.reliable) == (None, False)
    assert "flatters" in study.verdict


def test_objects_count_alike_whatever_their_size():
    score, truth = np.ones((60, 90)), np.zeros((60, 90))
    score[:20, :20], truth[:20, :20] = 50, 1
    score[40:, :20] = 8
    score[5::10, 60], truth[5::10, 60] = 6, 1
    image = levar.Analysis.of_score(score).replace(truth=truth)
    assert levar.study(image).agreement.object_recall == 1
    assert levar.study(image, rule="f1").agreement.object_recall == 1 / 7


def test_files_and_finished_analyses_share_one_study(tmp_path, monkeypatch):
    monkeypatch.setattr("levar.workflow.study._HELD_BYTES", 0)
    recipe, places = levar.Recipe(detector="ar"), [(10, 10), (30, 40), (50, 20)]
    images = []
    for seed, name in enumerate("abcd"):
        image = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(64, 64)), 0.5)
        image[tuple(np.transpose(places))] += 12
        np.save(tmp_path / f"{name}.npy", image)
        images.append(image)
    (tmp_path / "a_points.csv").write_text("row,col\n" + "\n".join(f"{r},{c}" for r, c in places))
    region = np.indices((64, 64))[0] < 40
    members = [
        tmp_path / "a.npy",
        tmp_path / "b.npy",
        levar.analyse(images[2], recipe, mask=region, truth=places),
        levar.analyse(images[3], detector="rx").replace(truth=places),
    ]
    study = levar.study(members, recipe)
    assert (study.held_out.matches, study.held_out.found_objects) == (8, 8)
    assert study.unlabelled == [tmp_path / "b.npy"]
    assert "1 true object(s) lie outside the region" in str(study)
    assert levar.analyse(images[3], study.recipe).found.count == 3


def test_a_study_names_what_is_wrong():
    with pytest.raises(ValueError, match="Nothing is marked"):
        levar.study([marked([], [9])])
    with pytest.raises(ValueError, match="image 1 is points"):
        levar.study([marked([9], [])], rule="f1")
    with pytest.raises(ValueError, match="None of the 1 image"):
        levar.study([marked([9], []).replace(truth=None)])
    with pytest.raises(TypeError, match="not a ndarray"):
        levar.study([np.ones((4, 4))])
    with pytest.raises(ValueError, match="'best'"):
        levar.study([marked([9], [])], rule="best")
