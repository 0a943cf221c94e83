"""The faults of a photograph, and a count that does not follow the camera."""

import io

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter

import levar

SKIN = levar.PRESETS["Skin"]


def detected(photo):
    return levar.detect(np.asarray(photo), channel_axis=-1, recipe=SKIN, pixel_size=0.3)


def compressed(picture):
    saved = io.BytesIO()
    picture.save(saved, "JPEG", quality=15)
    return Image.open(saved)


def shiny(picture):
    rows, columns = np.indices(picture.size[::-1]) / picture.width
    patches = np.exp(-(np.hypot(rows - 0.58, abs(columns - 0.5) - 0.08) ** 2) / 0.004)
    light = (np.asarray(picture) / 255) ** 2.2 + 0.4 * patches[..., None]
    return np.uint8(255 * light.clip(0, 1) ** (1 / 2.2))


def half_tanned(picture):
    """Two pieces of skin, of which one is a little yellower."""
    photo = np.array(picture)
    photo[780:, :, 2] = 0.9 * photo[780:, :, 2]
    photo[760:780] = 255
    return photo


SPOILERS = {
    "blurred": lambda picture: picture.filter(ImageFilter.GaussianBlur(3)),
    "compressed": compressed,
    "overexposed": lambda picture: ImageEnhance.Brightness(picture).enhance(1.5),
    "shiny": shiny,
    "doubtful skin region": half_tanned,
}


@pytest.fixture(scope="module")
def portrait(data_dir):
    return Image.open(data_dir / "skin/faces/066_03.jpg")


def test_a_good_photograph_gets_no_warning_and_no_note(portrait):
    for result in (detected(portrait), levar.detect(levar.samples.skin(bands=None), recipe=SKIN)):
        assert result.quality == ()
        assert result.notes == ()


@pytest.mark.parametrize("fault", SPOILERS)
def test_each_fault_is_named_and_said_in_one_line(portrait, fault):
    result = detected(SPOILERS[fault](portrait))
    assert fault in result.quality
    assert len(result.notes) == 1


def test_a_blurred_drawing_is_named_too():
    face = np.moveaxis(levar.samples.skin(bands=None).data, 0, -1)
    assert "blurred" in detected(SPOILERS["blurred"](Image.fromarray(face))).quality


def test_the_count_follows_neither_the_camera_nor_the_room(portrait):
    photo = np.asarray(portrait)
    expected = levar.segment(detected(photo))
    others = [
        photo * np.uint16(4),
        ImageEnhance.Color(portrait).enhance(1.4),
        np.uint8(photo * (0.8, 0.9, 1.0)),
        np.pad(photo, ((500, 0), (0, 900), (0, 0)), "edge"),
    ]
    found = [levar.segment(detected(other)) for other in others]
    assert np.mean([abs(each.count / expected.count - 1) for each in found]) < 0.12
    assert all(abs(each.valid_pixels / expected.valid_pixels - 1) < 0.1 for each in found)
