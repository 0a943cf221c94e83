import gzip

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

import levar

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

CUBE = np.random.default_rng(0).integers(1, 30000, (3, 5, 7)).astype(np.int16)
ORDER = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}


def write(
    folder, *, data="a.img", header="a.hdr", cube=CUBE, pack=bytes, encode=str.encode, **keys
):
    """An ENVI pair, written by hand. A key that is None is left out."""
    sizes = dict(zip(("bands", "lines", "samples"), cube.shape, strict=True))
    keys = {**sizes, "data_type": 2, "interleave": "bsq", **keys}
    stored = cube.transpose(ORDER.get(str(keys["interleave"]).lower(), (0, 1, 2)))
    stored = stored.astype(">i2" if keys.get("byte_order") == 1 else "<i2")
    (folder / data).write_bytes(pack(b"x" * keys.get("header_offset", 0) + stored.tobytes()))
    lines = [
        f"{key.replace('_', ' ')} = {value}" for key, value in keys.items() if value is not None
    ]
    (folder / header).write_bytes(encode("\n".join(["ENVI", *lines, ""])))
    return folder / header


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip", "BIL", "Bip"])
@pytest.mark.parametrize("byte_order", [None, 0, 1])
@pytest.mark.parametrize("offset", [0, 13])
def test_layouts(tmp_path, interleave, byte_order, offset):
    header = write(tmp_path, interleave=interleave, byte_order=byte_order, header_offset=offset)
    data = levar.read(header).data
    assert data.dtype == np.int16
    assert_array_equal(data, CUBE)


@pytest.mark.parametrize(
    ("data", "header", "name"),
    [
        ("a", "a.hdr", "a"),
        ("a.img", "a.img.hdr", "a"),
        ("day 1.2 b.raw", "day 1.2 b.hdr", "day 1.2 b"),
        ("day 1.2", "day 1.2.hdr", "day 1.2"),
        ("A.DAT", "A.HDR", "A"),
        ("é [1]!.bil", "é [1]!.hdr", "é [1]!"),
    ],
)
def test_names(tmp_path, data, header, name):
    write(tmp_path, data=data, header=header)
    for given in (data, header):
        scene = levar.read(str(tmp_path / given))
        assert scene.name == name
        assert_array_equal(scene.data, CUBE)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("latin-1"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: ("\n" + text.upper()).encode(),
        lambda text: text.replace("= {", "=\n{").encode(),
        lambda text: text.replace("ENVI\n", "ENVI\n; byte order = {0\n").encode(),
        lambda text: text.replace("Café", "a, " * 5000).encode(),
        lambda text: text.replace("Café", "a" * 12000).encode(),
        lambda text: text.replace("{400", "{" + "0" * 2985 + "400").encode(),
    ],
)
def test_header_text(tmp_path, encode):
    keys = {"wavelength": "{400, 500,\n 600}", "wavelength_units": "nm", "byte_order": 1}
    scene = levar.read(write(tmp_path, description="{Café}", encode=encode, **keys))
    assert_array_equal(scene.data, CUBE)
    assert_array_equal(scene.wavelengths, [400, 500, 600])


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_the_micro_sign(tmp_path, encoding):
    keys = {"wavelength": "{0.4, 0.5, 0.95}", "wavelength_units": "µm"}
    header = write(tmp_path, encode=lambda text: text.encode(encoding), **keys)
    assert_array_equal(levar.read(header).wavelengths, [400, 500, 950])


@pytest.mark.parametrize("lazy", [False, True])
def test_compressed(tmp_path, lazy):
    header = write(tmp_path, pack=gzip.compress, file_compression=1, interleave="bil", byte_order=1)
    assert_array_equal(levar.read(header, lazy=lazy).data, CUBE)


@pytest.mark.parametrize(
    ("values", "unit", "expected"),
    [
        ("0.4, 0.88, 0.95", "Micrometers", [400, 880, 950]),
        ("0.4, 0.88, 0.95", None, [400, 880, 950]),
        ("400, 880, 950", "Unknown", [400, 880, 950]),
        ("1000, 2000, 4000", "Wavenumber", [10000, 5000, 2500]),
        ("700, 2000, 4000", None, None),
        ("1, 2, 3", None, None),
        ("400, 500, 600", "Index", None),
        ("400, 500", "nm", None),
        ("400, x, 600", "nm", None),
    ],
)
def test_wavelengths(tmp_path, values, unit, expected):
    scene = levar.read(write(tmp_path, wavelength=f"{{{values}}}", wavelength_units=unit))
    assert_array_equal(scene.wavelengths, expected)
    assert bool(scene.notes) == (unit != "Micrometers")


def test_bad_bands_ignore_value_and_map_info(tmp_path):
    place = "{UTM, 1, 1, 440720, 3751320, 60, 60, 11, North, WGS-84, rotation=30}"
    scene = levar.read(write(tmp_path, bbl="{1, 0.0, 1}", data_ignore_value=-9999, map_info=place))
    assert_array_equal(scene.good_bands, [True, False, True])
    assert scene.nodata == -9999
    with rasterio.open(tmp_path / "a.img") as dataset:
        assert_allclose(scene.georeference.transform, dataset.transform[:6])
        assert rasterio.CRS.from_wkt(scene.georeference.crs) == dataset.crs


def test_a_stale_sidecar_does_not_overrule_the_header(tmp_path):
    header = write(tmp_path, wavelength="{400, 500, 600}", byte_order=1)
    (tmp_path / "a.img.aux.xml").write_text(
        '<PAMDataset><Metadata domain="ENVI"><MDI key="wavelength">{7, 8, 9}</MDI>'
        '<MDI key="byte_order">0</MDI></Metadata></PAMDataset>'
    )
    scene = levar.read(header)
    assert_array_equal(scene.data, CUBE)
    assert_array_equal(scene.wavelengths, [400, 500, 600])


@pytest.mark.parametrize("kept", [0, 100, 209])
@pytest.mark.parametrize("compressed", [0, 1])
def test_a_short_file_is_refused_with_both_sizes(tmp_path, kept, compressed):
    pack = gzip.compress if compressed else bytes
    header = write(tmp_path, pack=lambda data: pack(data[:kept]), file_compression=compressed)
    with pytest.raises(ValueError, match=f"holds {kept} bytes.* 210 bytes"):
        levar.read(header)


def test_a_short_esri_file_is_refused(tmp_path):
    (tmp_path / "a.hdr").write_text("NROWS 5\nNCOLS 7\nNBANDS 3\nNBITS 16\nLAYOUT BIL\n")
    (tmp_path / "a.bil").write_bytes(bytes(200))
    with pytest.raises(ValueError, match=r"200 bytes.* 210 bytes"):
        levar.read(tmp_path / "a.hdr")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"interleave": "bpi"}, "'interleave' is 'bpi'"),
        ({"interleave": None}, "'interleave' is missing"),
        ({"data_type": None}, "'data type' is missing"),
        ({"data_type": 1}, "data type or size must be wrong"),
        ({"data_type": 6}, "complex"),
        ({"byte_order": "big"}, "'byte order' is 'big'"),
        ({"description": "{oops", "byte_order": 1}, "'description' lacks its closing"),
        ({"data_ignore_value": "none"}, "must be one number"),
        ({"samples": 2**32 + 7}, "samples.*4294967303"),
        ({"samples": 10**6, "lines": 10**6}, "the limit is"),
        ({"samples": 2 * 10**9, "lines": 2 * 10**9}, "limits.*lines = 2000000000"),
        ({"samples": 10**5, "lines": 10**5}, "too short"),
        ({"bands": 10**7}, "limits.*bands = 10000000"),
    ],
)
def test_a_bad_header_names_the_cause(tmp_path, keys, message):
    with pytest.raises(ValueError, match=message):
        levar.read(write(tmp_path, **keys))


def test_several_data_files(tmp_path):
    header = write(tmp_path)
    (tmp_path / "a.png").write_bytes(bytes(210))
    (tmp_path / "a.old").write_bytes(bytes(9))
    write(tmp_path, data="a.bil", header="a.bil.hdr", cube=CUBE + 2)
    assert_array_equal(levar.read(header).data, CUBE)
    write(tmp_path, data="a.raw", cube=CUBE + 1)
    with pytest.raises(levar.AmbiguousFileError) as asked:
        levar.read(header)
    assert list(asked.value.candidates) == ["a.img", "a.raw"]
    assert_array_equal(levar.read(header, **{asked.value.option: "a.raw"}).data, CUBE + 1)


def test_half_a_pair(tmp_path):
    write(tmp_path, data="b.img")
    with pytest.raises(FileNotFoundError, match="only a header"):
        levar.read(tmp_path / "a.hdr")
    with pytest.raises(ValueError, match=r"b\.hdr"):
        levar.read(tmp_path / "b.img")


@pytest.mark.parametrize(("data", "header"), [("Scan.IMG", "scan.hdr"), ("scan", "SCAN.hDr")])
def test_letter_case_does_not_matter(tmp_path, data, header):
    write(tmp_path, data=data, header=header)
    for given in (data, header):
        assert_array_equal(levar.read(tmp_path / given).data, CUBE)


@pytest.mark.parametrize("interleave", ["bil", "bip"])
def test_frame_offsets_are_read_right_or_refused(tmp_path, interleave):
    def framed(data):
        return b"".join(b"head" + data[at : at + 42] + b"ta" for at in range(0, 210, 42))

    keys = {"interleave": interleave, "major_frame_offsets": "{4, 2}"}
    assert_array_equal(levar.read(write(tmp_path, pack=framed, **keys)).data, CUBE)
    for wrong in (
        {"interleave": "bsq"},
        {"minor_frame_offsets": "{0, 2}"},
        {"major_frame_offsets": "{2, 2}"},
        {"major_frame_offsets": "{4, 4}"},
    ):
        with pytest.raises(ValueError, match=r"frame offsets|its header describes"):
            levar.read(write(tmp_path, pack=framed, **keys | wrong))


@pytest.mark.parametrize(
    ("height", "key"), [(30, "rotation="), (20, "rotation="), (20, "Rotation = ")]
)
def test_a_grid_turns_about_its_tie_pixel(tmp_path, height, key):
    info = f"{{UTM, 5.5, 3.5, 500000, 4000000, 30, {height}, 11, North, WGS-84, {key}40}}"
    place = levar.read(write(tmp_path, map_info=info)).georeference
    turn = np.exp(1j * np.radians(40))
    for row, col, step in ((2, 4, 0), (2, 5, 30 * turn), (3, 4, -1j * height * turn)):
        assert_allclose(place.xy(row, col), (5e5 + step.real, 4e6 + step.imag), rtol=0, atol=1e-6)


def test_pixel_size_and_default_bands(tmp_path):
    scene = levar.read(write(tmp_path, pixel_size="{2.5e-5, 2.5e-5}", default_bands="{3, 2, 1}"))
    assert (scene.pixel_size, scene.display_bands) == (0.025, (2, 1, 0))
    assert levar.read(write(tmp_path, pixel_size="{2, 2, units=Millimeters}")).pixel_size == 2
    bench = {"map_info": "{Arbitrary, 1, 1, 0, 0, 1, 1, 0, North}", "pixel_size": "{2e-3, 2e-3}"}
    assert levar.read(write(tmp_path, **bench)).pixel_size == 2
    scene = levar.read(write(tmp_path, pixel_size="{1, 2}", default_bands="{9}"))
    assert (scene.pixel_size, scene.display_bands) == (None, None)
    assert "not square" in scene.notes[0]


@pytest.mark.parametrize(
    "listed", ["WAVELENGTHS\n400\n500\n600\nWAVELENGTHS_END", "wavelength = {400, 500, 600}"]
)
def test_wavelengths_in_an_esri_header(tmp_path, listed):
    (tmp_path / "a.hdr").write_text(f"NROWS 5\nNCOLS 7\nNBANDS 3\nNBITS 16\nLAYOUT BIL\n{listed}\n")
    (tmp_path / "a.bil").write_bytes(bytes(210))
    assert_array_equal(levar.read(tmp_path / "a.bil").wavelengths, [400, 500, 600])


def test_a_spectral_library_is_named(tmp_path):
    with pytest.raises(ValueError, match="spectral library"):
        levar.read(write(tmp_path, data="a.sli", file_type="ENVI Spectral Library"))


@pytest.mark.parametrize(
    ("entry", "note"),
    [({"bbl": "{1, x, 1}"}, "bad-band"), ({"map_info": "{UTM, 1, 1}"}, "map info")],
)
def test_an_entry_that_cannot_be_used_is_named(tmp_path, entry, note):
    scene = levar.read(write(tmp_path, **entry))
    assert_array_equal(scene.data, CUBE)
    assert note in scene.notes[-1]
