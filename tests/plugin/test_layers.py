import numpy as np
import pytest
from napari.layers import Image, Labels, Shapes
from napari.utils.transforms import Affine
from plugin.detecting import box

from napari_levar.layers.scenes import Source, data_of, drawing_of, placement

TURN = np.array([[0.8, -0.6], [0.6, 0.8]])


def turned(axes):
    matrix = np.eye(3)
    matrix[np.ix_(axes, axes)] = TURN
    return matrix


@pytest.mark.parametrize("band_axis", [0, 1, 2])
@pytest.mark.parametrize("scale", [(2, 3, 5), (2, -3, 5), (-2, 3, -5)])
@pytest.mark.parametrize("rotated", [False, True])
def test_a_result_lies_on_the_source(band_axis, scale, rotated):
    axes = [axis for axis in range(3) if axis != band_axis]
    source = Image(
        np.zeros((6, 7, 8)),
        scale=scale,
        translate=(1, -20, 30),
        rotate=turned(axes) if rotated else None,
        affine=Affine(linear_matrix=2 * turned(axes), translate=(4, 5, 6)),
        units=("mm", "mm", "mm"),
    )
    result = Image(np.zeros((5, 5)), **placement(source, band_axis))
    for point in ([0, 0, 0], [3, 1, 4], [2, 5, 1]):
        expected = np.take(source.data_to_world(point), axes)
        np.testing.assert_allclose(result.data_to_world(np.take(point, axes)), expected, atol=1e-9)
    assert result.units == source.units[:2]


def test_a_result_lies_on_a_sheared_colour_picture():
    source = Image(np.zeros((40, 50, 3), np.uint8), rotate=30, shear=[0.4], scale=(2, 1))
    result = Image(np.zeros((40, 50)), **placement(source, 2))
    np.testing.assert_allclose(result.data_to_world((7, 9)), source.data_to_world((7, 9)))


@pytest.mark.parametrize(
    ("shape", "options", "axis"),
    [
        ((40, 50), {}, None),
        ((40, 50, 3), {}, 2),
        ((9, 40, 50), {}, 0),
        ((40, 50, 9), {}, 2),
        ((20, 20, 60), {}, 2),
        ((60, 20, 20), {}, 0),
        ((20, 30, 60), {"metadata": {"wav": np.arange(60)}}, 2),
        ((20, 30, 10), {"axis_labels": ("y", "band", "x")}, 1),
        ((2, 5, 40, 50), {}, 1),
    ],
)
def test_band_axis(shape, options, axis):
    assert Source(Image(np.zeros(shape), **options)).guess_band_axis() == axis


def test_a_scene_comes_from_the_finest_level_without_a_copy():
    cube = np.zeros((40, 50, 5))
    layer = Image([cube, cube[::2, ::2]], metadata={"wav": [1, 2, 3, 4, 5]})
    scene = data_of(layer, 2)
    assert scene.data.shape == (5, 40, 50)
    assert np.shares_memory(scene.data, cube)
    assert list(scene.wavelengths) == [1, 2, 3, 4, 5]


def test_alpha_is_no_band_but_a_fourth_measurement_is():
    picture = np.full((40, 50, 4), 255, np.uint8)
    picture[:3, :, 3] = 0
    scene = data_of(Image(picture), 2)
    assert scene.band_count == 3
    assert scene.declared_valid.sum() == 37 * 50
    assert data_of(Image(np.random.default_rng(0).random((40, 50, 4))), 2).band_count == 4


def mask_of(layer, source, band_axis):
    return drawing_of(layer, source, band_axis).mask()


def test_shapes_are_read_in_world_coordinates_and_inner_ones_cut_holes():
    source = Image(np.zeros((4, 40, 50)), scale=(1, 2, 2), translate=(0, 100, 0))
    boxes = [box(109, 9, 139, 59), box(119, 19, 129, 29), box(129, 49, 159, 69)]
    on_band_two = [np.insert(corners, 0, 2, axis=1) for corners in boxes]
    expected = np.zeros((40, 50), bool)
    expected[5:20, 5:30] = expected[15:30, 25:35] = True
    expected[10:15, 10:15] = False
    np.testing.assert_array_equal(mask_of(Shapes(on_band_two), source, 0), expected)


def test_an_ellipse_is_round():
    shapes = Shapes([box(9.7, 9.7, 30.3, 30.3)], shape_type="ellipse")
    rows, columns = np.indices((40, 50))
    expected = np.hypot(rows - 20, columns - 20) < 10.3 - 1e-3
    assert (mask_of(shapes, Image(np.zeros((40, 50))), None) != expected).sum() <= 8


def test_paint_on_one_band_of_a_larger_layer_counts():
    source = Image(np.zeros((4, 40, 50)))
    paint = np.zeros((4, 46, 120), np.uint8)
    paint[2, 10:20, 5:9] = 3
    mask = mask_of(Labels(paint, translate=(0, -3, 0)), source, 0)
    assert mask.shape == (40, 50)
    assert mask[7:17, 5:9].all()
    assert mask.sum() == 40


def test_labels_of_another_image_are_refused():
    with pytest.raises(ValueError, match=r"\(30, 50\).*\(40, 50\)"):
        mask_of(Labels(np.ones((30, 50), int)), Image(np.zeros((40, 50))), None)
