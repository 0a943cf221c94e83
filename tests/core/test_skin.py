"""The spots detector and the skin region."""

import io
import runpy
from pathlib import Path
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.measure import regionprops

import levar
from levar import find_region
from levar.detection.detectors.spots import measure_at, outline_at
from levar.detection.preparation import prepare

SKIN = levar.PRESETS["Skin"]
RED, BROWN, GREY = (0.3, 1, 0.85), (0.7, 1, 1.2), (1, 1, 1)
ROWS, COLS = np.indices((300, 400))


def blob(row, col, width):
    return 0.5 ** ((np.hypot(ROWS - row, COLS - col) * 2 / width) ** 2)


def close_up(*marks, tone=(0.55, 0.33, 0.24), shine=0.0):
    """A photograph that is all skin. A mark is a density and its absorbance in R, G and B."""
    rng = np.random.default_rng(0)
    pores = ndimage.gaussian_filter(rng.normal(0, 0.06, ROWS.shape), 1)
    light = np.multiply.outer(np.exp(pores) * (1 - COLS / 900), tone)
    for density, absorbance in marks:
        light *= np.exp(-np.multiply.outer(density, absorbance))
    values = 255 * (light + np.expand_dims(shine, -1)).clip(0, 1) ** (1 / 2.2)
    return np.uint8((values + rng.normal(0.5, 1, light.shape)).clip(0, 255))


def detected(photo, **settings):
    axis = {"channel_axis": -1} if getattr(photo, "ndim", 0) == 3 else {}
    return levar.detect(photo, recipe=SKIN, **axis, **settings)


def spots(photo, **settings):
    return np.sort(levar.segment(detected(photo, **settings)).table, order="col")


PAIR = (0.5 * blob(100, 100, 8), RED), (0.5 * blob(200, 300, 12), BROWN)


@pytest.mark.parametrize("tone", [(0.7, 0.5, 0.42), (0.35, 0.19, 0.12), (0.1, 0.05, 0.035)])
def test_each_spot_is_found_once_with_its_colour_width_and_contrast(tone):
    widths, colours = np.array([4, 6, 9, 13, 18]), [RED, BROWN, RED, BROWN, RED]
    cols = np.arange(50, 400, 72)
    marks = [
        (0.7 * blob(150, c, w), each) for c, w, each in zip(cols, widths, colours, strict=True)
    ]
    table = spots(close_up(*marks, tone=tone))
    np.testing.assert_allclose(table["col"], cols, atol=1)
    np.testing.assert_allclose(table["width"], widths, rtol=0.05, atol=0.6)
    assert table["colour"].tolist() == ["red", "brown", "red", "brown", "red"]
    np.testing.assert_allclose(table["contrast"], 1 - np.exp(-0.7 * np.mean(colours, 1)), rtol=0.25)
    assert (table["roundness"] > 0.8).all()


def test_a_sharp_mole_has_its_own_area_at_any_threshold():
    mole = np.hypot((ROWS - 150) / 7, (COLS - 200) / 10) <= 1
    result = detected(close_up((1.2 * mole, BROWN)))
    for threshold in (None, 0.9 * np.nanmax(result.score)):
        found = levar.segment(result, threshold=threshold)
        assert found.count == 1
        assert (found.mask ^ mole).sum() < 0.12 * mole.sum()
    [shape] = regionprops(found.labels)
    ratio = shape.axis_minor_length / shape.axis_major_length
    assert found.table["roundness"][0] == pytest.approx(ratio, abs=0.01)


def test_neighbours_stay_apart():
    marks = [(0.8 * blob(150, col, 6), BROWN) for col in (190, 203)]
    np.testing.assert_allclose(spots(close_up(*marks))["col"], (190, 203), atol=1)


def test_hairs_folds_shadows_shine_and_jpeg_are_no_spots():
    hairs = sum(np.exp(-((ROWS - k - 25 * np.sin(COLS / 60)) ** 2)) for k in range(40, 130, 9))
    fold = 0.5 * np.exp(-(((ROWS - 240 + COLS / 9) / 5) ** 2))
    shadow = 0.5 * (ROWS + COLS / 9 > 290)
    shine = 0.3 * (blob(190, 100, 10) + blob(175, 170, 25))
    saved = io.BytesIO()
    marks = (hairs, (0.9, 1, 1.05)), (fold + shadow, GREY), (0.6 * blob(80, 120, 10), RED)
    Image.fromarray(close_up(*marks, shine=shine)).save(saved, "JPEG", quality=70)
    [spot] = spots(np.array(Image.open(saved)), region="all")
    assert np.hypot(spot["row"] - 80, spot["col"] - 120) < 3


def test_the_end_of_a_hair_is_no_spot():
    hairs = sum(np.exp(-((COLS - k - ROWS * k / 900) ** 2)) for k in range(40, 330, 30))
    assert len(spots(close_up((0.7 * hairs * (ROWS < 150), GREY)), region="all")) == 0


def test_a_spot_comes_before_the_crossings_of_the_hairs_around_it():
    hair = sum(np.exp(-((ROWS - k - 25 * np.sin(COLS / 60 + k)) ** 2)) for k in range(40, 130, 9))
    photo = close_up((hair, (0.9, 1, 1.05)), (0.6 * blob(80, 120, 10), RED))
    found = levar.segment(detected(photo, region="all"))
    assert found.labels[80, 120] == 1
    assert found.table["colour"][0] == "red"


def test_larger_and_darker_spots_come_first_and_a_threshold_keeps_the_moles():
    freckles = [(0.3 * blob(60, col, 7), BROWN) for col in range(40, 380, 40)]
    speck = 1.5 * blob(150, 60, 4), BROWN
    moles = (0.7 * blob(200, 150, 14), BROWN), (0.7 * blob(200, 280, 22), BROWN)
    result = detected(close_up(*freckles, speck, *moles), pixel_size=0.3)
    table = levar.segment(result).table
    assert len(table) == 12
    np.testing.assert_allclose(table["col"][:3], (280, 150, 60), atol=1)
    assert levar.segment(result, threshold=8).count == 2


@pytest.mark.parametrize("absorbance", [GREY, (0.3, 1, 3), (0.1, 1, 0.6), (1, 0.9, 0.8)])
def test_a_dark_spot_of_any_colour_is_found(absorbance):
    table = spots(close_up((0.6 * blob(150, 200, 10), absorbance)))
    np.testing.assert_allclose(table["col"], [200], atol=1)


def test_crowded_slanted_and_cut_spots_are_found():
    crowd = [(60 + 16 * (k // 6), 60 + 16 * (k % 6)) for k in range(36)]
    cut = [(0, 300), (200, 399)]
    slanted = np.hypot((ROWS - COLS - 10) / 6, (ROWS + COLS - 450) / 20) < 1
    density = 0.5 * (sum(blob(*place, 7) for place in crowd + cut) + slanted)
    found = levar.segment(detected(close_up((density, BROWN)), pixel_size=0.3))
    assert found.count == 39
    assert len({found.labels[place] for place in [*crowd, *cut, (230, 220)]} - {0}) == 39
    assert found.mask[slanted].mean() > 0.8


@pytest.mark.parametrize("width", [10, 16])
def test_a_pustule_is_one_red_spot_and_a_glint_is_none(width):
    head = 0.3 * (blob(150, 100, width / 3) + blob(150, 300, width / 3))
    photo = close_up((0.5 * blob(150, 100, width), RED), shine=head)
    found = levar.segment(detected(photo, pixel_size=0.3))
    assert found.table["colour"].tolist() == ["red"]
    assert found.mask[150, 100]
    assert width < found.table["width"][0] < 1.8 * width


@pytest.mark.parametrize("absorbance", [BROWN, GREY])
@pytest.mark.parametrize("width_mm", [12, 25])
def test_a_large_mole_on_a_face_stays_in_the_skin_and_is_outlined(width_mm, absorbance):
    face = levar.samples.skin(bands=None, spots=0)
    rows, columns = np.indices(face.shape)
    mole = np.hypot(rows - 305, columns - 155) < width_mm / face.pixel_size / 2
    darkened = face.data * np.exp(-np.multiply.outer(absorbance, 1.4 * mole) / 2.2)
    found = levar.segment(levar.detect(face.replace(data=np.uint8(darkened)), recipe=SKIN))
    assert ((found.labels == 1) ^ mole).sum() < 0.1 * mole.sum()
    assert found.detection.quality == ()


def test_two_black_moles_side_by_side_are_no_nostrils():
    moles = np.hypot(ROWS - 150, abs(COLS - 200) - 25) < 7
    np.testing.assert_allclose(spots(close_up((2.5 * moles, GREY)))["col"], (175, 225), atol=1)


def test_a_click_outlines_a_spot_that_was_not_sought_and_nothing_on_plain_skin():
    mole = np.hypot(ROWS - 150, COLS - 200) < 25
    scene = levar.Scene(close_up((1.2 * mole, BROWN)), channel_axis=-1, pixel_size=0.3)
    result = levar.detect(scene, recipe=SKIN, widths=(1, 6))
    assert levar.segment(result).count == 0
    pixels, colour = outline_at(scene, result, 140, 210)
    assert colour == "brown"
    assert mole[tuple(pixels.T)].mean() > 0.95
    assert len(pixels) == pytest.approx(mole.sum(), rel=0.05)
    for row, col in ((40, 40), (299, 399), (-500, 20)):
        assert outline_at(scene, result, row, col) is None


def test_a_spot_is_measured_near_a_given_place_whatever_the_exposure():
    photo = close_up(*PAIR)
    places = np.array([(204, 297), (50, 300), (-90, 0)])
    measured = []
    for each in (photo, np.uint8(0.7 * photo)):
        prepared = prepare(levar.Scene(each, channel_axis=-1), SKIN)
        measured.append(measure_at(prepared, SKIN, places, np.full(3, 12), reach=8))
    (depth, plain_depth, depth_outside), (width, plain_width, _) = measured[0]
    assert width == pytest.approx(12, abs=1.2)
    assert depth == pytest.approx(measured[1][0, 0], rel=0.05)
    assert abs(plain_depth) < 0.1 * depth
    assert np.isnan([plain_width, depth_outside]).all()


def test_a_knot_of_hair_is_no_spot():
    lines = (np.sin(k) * (ROWS - 150) + np.cos(k) * (COLS - 200) for k in (0.2, 1.3, 2.3))
    knot = sum(np.exp(-((line / 1.2) ** 2)) for line in lines) * blob(150, 200, 60)
    assert len(spots(close_up((0.5 * knot, BROWN)), widths=(8, 40))) == 0


def test_a_region_drawn_on_a_close_up_finds_the_spots_that_the_whole_has_there(data_dir):
    photo = np.array(Image.open(data_dir / "skin/body/image_0133.png").convert("RGB"))
    drawn = np.zeros(photo.shape[:2], bool)
    drawn[150:600, 150:650] = True
    whole = spots(photo)
    inside = drawn[whole["peak_row"], whole["peak_col"]].sum()
    assert len(spots(photo, mask=drawn)) == pytest.approx(inside, rel=0.25)


def test_a_real_long_mole_beside_a_red_patch_is_found(data_dir):
    mask = levar.analyse(data_dir / "skin/body/image_0009.png", SKIN).found.mask
    for row, col in ((137, 215), (176, 185), (170, 263)):
        assert mask[row - 8 : row + 9, col - 8 : col + 9].any()


def test_a_painted_over_patch_is_no_skin_but_a_drawing_is():
    photo, patch = close_up(*PAIR), COLS // 10 + ROWS // 10 < 18
    photo[patch] = 195, 155, 135
    region = find_region(levar.Scene(photo, channel_axis=-1), SKIN)
    assert not region[patch].any()
    assert region[ROWS + COLS > 210].all()
    drawing = np.uint8(np.multiply.outer(1 - (blob(150, 200, 10) > 0.5) / 2, (200, 150, 130)))
    assert len(spots(drawing)) == 1


def test_a_recipe_saved_by_the_released_skin_preset_is_the_papers():
    saved = Path(__file__).with_name("skin-format-1.toml")
    assert levar.Recipe.load(saved) == levar.PRESETS["Paper, skin"]


def test_it_looks_for_what_it_is_told():
    photo = close_up(*PAIR, (-0.5 * blob(150, 200, 9), GREY))
    for kind, cols in {"red": [100], "brown": [300], "bright": [200]}.items():
        table = spots(photo, look_for=kind)
        np.testing.assert_allclose(table["col"], cols, atol=1)
        assert table["colour"].tolist() == [kind]


def test_widths_are_pixels_or_with_a_scale_millimetres():
    photo = close_up(*PAIR)
    assert spots(photo, widths=(3, 10))["colour"].tolist() == ["red"]
    [spot] = spots(photo, widths=(2, 4), pixel_size=0.2)
    assert spot["colour"] == "brown"
    assert spot["width_mm"] == pytest.approx(2.4, rel=0.1)
    assert spot["area_mm2"] == pytest.approx(0.04 * spot["area"])
    with pytest.raises(ValueError, match="Check the widths and the pixel size"):
        spots(photo, pixel_size=30)


def test_a_score_depends_on_neither_the_rest_of_the_picture_nor_the_light_nor_the_size():
    photo = close_up(*PAIR)
    busy = close_up(*PAIR, *((2 * blob(30, col, 9), BROWN) for col in range(330, 390, 25)))
    large = np.array(Image.fromarray(photo).resize((1200, 900), Image.BICUBIC))
    for other in (photo[13:-20, 21:], busy, np.uint8(0.9 * photo), photo / 255, large):
        np.testing.assert_allclose(spots(other)["peak"][:2], spots(photo)["peak"], rtol=0.1)


def test_chunks_and_what_lies_outside_the_region_change_nothing():
    photo, region = close_up(*PAIR).astype(float), ROWS + COLS < 560
    other = da.from_array(np.where(region[..., None], photo, 9e9), 128)
    expected = detected(photo, mask=region, widths=(4, 30)).score
    np.testing.assert_array_equal(np.isfinite(expected), region)
    np.testing.assert_allclose(detected(other, mask=region, widths=(4, 30)).score, expected)


@pytest.mark.parametrize("form", ["band", "grey", "cube"])
def test_without_colour_dark_spots_are_marked_and_a_note_says_so(form):
    green = close_up(*PAIR)[..., 1]
    result = detected(
        {"band": green, "grey": np.dstack([green] * 3), "cube": np.dstack([green] * 9)}[form]
    )
    assert levar.segment(result).table["colour"].tolist() == ["dark", "dark"]
    assert any("need colour" in note for note in result.notes)


def test_bright_spots_in_one_band_are_found_in_a_crowd_and_not_in_noise_or_on_lines():
    places = [(150 + 9 * (k // 3), 200 + 9 * (k % 3)) for k in range(9)]
    light = 100 + 60 * blob(160, 210, 70) + 70 * sum(blob(*place, 4) for place in places)
    image = np.random.default_rng(0).normal(light + 70 * np.exp(-(((ROWS - 50) / 2) ** 2)), 4)
    table = levar.segment(levar.detect(image, detector="spots", look_for="bright")).table
    found = np.rint([table["row"], table["col"]]).T.tolist()
    assert sorted(map(tuple, found)) == places
    assert (table["contrast"] > 0.1).all()


@pytest.mark.parametrize("shape", [(3, 3), (1, 200), (20, 300), (40, 40, 3)])
@pytest.mark.parametrize("missing", [0, 0.2, 1])
@pytest.mark.parametrize("kind", ["red and brown", "bright"])
def test_an_image_that_is_no_skin_gives_a_score_or_a_plain_error(shape, missing, kind):
    rng = np.random.default_rng(0)
    image = np.where(rng.random(shape) < missing, np.nan, rng.normal(100, 3, shape))
    try:
        result = detected(image, look_for=kind)
    except ValueError as error:
        assert "pixel" in str(error) or "shape" in str(error)
    else:
        assert np.isnan(result.score[np.isnan(np.atleast_3d(image)).all(axis=2)]).all()
        assert levar.segment(result).flagged_pixels <= 0.005 * result.score.size


def test_a_painted_object_has_a_width_but_no_colour():
    review = levar.Review()
    review.paint(np.nonzero(np.hypot(ROWS - 30, COLS - 30) < 5), True)
    table = levar.segment(detected(close_up(*PAIR)), review=review).table
    assert table["colour"][-1] == ""
    assert table["width"][-1] == pytest.approx(9.4, abs=0.1)


@pytest.mark.parametrize("tone", ["light", "medium", "dark"])
def test_the_region_is_the_skin_of_a_face_and_can_be_painted_in_its_place(tone):
    face = levar.samples.skin(bands=None, tone=tone)
    region = find_region(face, SKIN)
    eye, brow, lips, hair, wall = (226, 173), (191, 173), (370, 240), (50, 240), (9, 9)
    assert not any(region[place] for place in (eye, brow, lips, hair, wall))
    assert region[face.truth].all()
    assert region[250:300, 110:370].all()
    painted = levar.detect(face, mask=region, recipe=SKIN, region="all")
    np.testing.assert_array_equal(painted.score, levar.detect(face, recipe=SKIN).score)


def test_the_region_withstands_blue_light_and_a_wall_of_the_colour_of_skin():
    face = levar.samples.skin(bands=None)
    expected = find_region(face, SKIN)
    blue = np.uint8(face.data * np.reshape([0.75, 0.9, 1], (3, 1, 1)))
    wall = (face.data.min(axis=0) > 215) & ~expected
    wood = np.where(wall, np.uint8([150, 115, 85])[:, None, None], face.data)
    for data in (blue, wood):
        assert (find_region(face.replace(data=data), SKIN) != expected).mean() < 0.04


def test_a_close_up_is_all_skin_with_its_moles_and_its_shade():
    photo = close_up((2 * blob(99, 99, 12), BROWN), (2 * (COLS / 400) ** 2, GREY))
    for scene in (levar.Scene(photo, channel_axis=-1), levar.Scene(photo[..., 0])):
        assert find_region(scene, SKIN).all()


def test_a_belt_is_left_out_by_its_brightness_but_not_a_dark_body_in_the_product():
    product = (abs(ROWS - 150) < 90) & (abs(COLS - 200) < 150)
    image = np.where(product, 0.7 - COLS / 1000, 0.05) * (blob(150, 99, 8) < 0.5)
    scene = levar.Scene(np.random.default_rng(0).normal(image, 0.01))
    recipe = levar.Recipe(region="bright")
    np.testing.assert_array_equal(find_region(scene, recipe), product)
    assert find_region(levar.Scene(scene.data[70:230, 60:340]), recipe).all()
    on_white = levar.Scene(np.where(product, scene.data, 0.95))
    np.testing.assert_array_equal(
        find_region(on_white, recipe.replace(brightness=(0.1, 0.8))), product
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("bands", [None, 31])
@pytest.mark.parametrize("tone", ["light", "medium", "dark"])
def test_the_skin_samples_are_found(seed, bands, tone):
    face = levar.samples.skin(seed, bands=bands, tone=tone)
    table = levar.segment(levar.detect(face, recipe=SKIN)).table
    true = face.truth[table["peak_row"], table["peak_col"]]
    if tone == "dark":  # shine thins the colour of a spot, and may hide one
        assert true[:6].all()
        assert true.sum() >= 7
        assert len(table) <= 12
    else:
        assert sorted(table["colour"][:8]) == ["brown"] * 4 + ["red"] * 4
        assert true[:8].all()
        assert len(table) <= 9  # where two hairs cross


@pytest.mark.parametrize("seed", range(3))
def test_the_airfield_sample_is_found(seed):
    airfield = levar.samples.airfield(seed)
    result = levar.detect(airfield, recipe=levar.PRESETS["Paper, airborne"])
    assert levar.roc(result, airfield.truth).auc > 0.99
    assert levar.agreement(levar.segment(result), airfield.truth).object_recall == 1


@pytest.mark.parametrize("make", [levar.samples.airfield, levar.samples.skin])
def test_samples_are_seeded_and_named_as_synthetic(make):
    scene = make(3, size=64, bands=5)
    assert scene.data.shape == (5, 64, 64)
    assert "Synthetic" in scene.name
    assert scene.truth.any()
    np.testing.assert_array_equal(scene.data, make(3, size=64, bands=5).data)
    assert not np.array_equal(scene.data, make(4, size=64, bands=5).data)
    with pytest.raises(ValueError, match="at least 64"):
        make(size=10)


@pytest.fixture(scope="module")
def benchmark():
    folder = Path(__file__).parents[2] / "benchmarks"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return SimpleNamespace(**runpy.run_path(str(folder / "skin.py")))


def test_real_faces_and_cubes_made_of_them(data_dir, benchmark):
    """A lighter and a dark face. With so few spots, the bounds lie below the means of all."""
    folder, figures = data_dir / "skin", []
    for person in ("066", "099"):
        face = benchmark.planted(folder / "faces" / f"{person}_03.jpg", seed=0, count=24)
        cube = benchmark.as_cube(face, np.r_[450:1001:25], folder / "spectra")
        figures.append([benchmark.judged(face, image) for image in (face.photo, cube)])
    for found, named, off, others in np.mean(figures, axis=0):
        assert found >= 0.7
        assert named >= 0.8
        assert off <= 3
        assert others <= 10


def test_real_lesions_are_found_and_lead_the_list(data_dir, benchmark):
    recall, f1, _ = benchmark.recall_and_best_f1(benchmark.tiles_in(data_dir / "skin/lesions"))
    assert recall >= 0.93
    assert f1 >= 0.7


def test_real_puncta(data_dir, benchmark):
    assert benchmark.puncta_precision(data_dir / "more" / "puncta") >= 0.7
