"""Folders as satellites, drones and microscopes deliver them. The files are mocks."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

import levar
from levar.workflow.inputs import gather

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

SIDE = 360  # metres
LANDSAT = "LC09_L2SP_042034_20240601_20240603_02_T1"


def band_file(path, metres, left=5e5):
    """Write random values, and give them back on a grid of 10 m."""
    values = np.random.default_rng(list(path.name.encode())).integers(
        1, 9000, (SIDE // metres,) * 2, "u2"
    )
    values[0, 0] = 0
    path.parent.mkdir(parents=True, exist_ok=True)
    how = {"quality": 100, "reversible": "YES"} if path.suffix == ".jp2" else {}
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(metres, 0, left, 0, -metres, 4e6)}
    with rasterio.open(path, "w", None, *values.shape, 1, dtype="uint16", **place, **how) as file:
        file.write(values, 1)
    return np.kron(values, np.ones((metres // 10,) * 2, "u2"))


def sentinel(folder, day="20240101"):
    safe = folder / f"S2B_MSIL2A_{day}T100000_N0510_R122_T33SWA_{day}T120000.SAFE"
    granule = safe / "GRANULE" / "L2A_T33SWA_A035000"
    layers = {10: "B02 B08 AOT WVP", 20: "B02 B05 B8A B11 SCL", 60: "B02 B05 B09 SCL"}
    written = {}
    for metres, names in layers.items():
        for name in names.split():
            file = f"IMG_DATA/R{metres}m/T33SWA_{day}T100000_{name}_{metres}m.jp2"
            written.setdefault(name, band_file(granule / file, metres))
    band_file(granule / "QI_DATA" / "MSK_DETFOO_B03.jp2", 10)
    (safe / "MTD_MSIL2A.xml").write_text("<a/>")
    return safe, np.array([written[name] for name in ("B02", "B05", "B08", "B8A", "B09", "B11")])


def test_a_sentinel_product_opens_from_any_level_on_its_finest_grid(tmp_path):
    safe, right = sentinel(tmp_path)
    for given in (
        safe,
        safe / "MTD_MSIL2A.xml",
        *safe.glob("GRANULE/*"),
        *safe.glob("*/*/IMG_DATA"),
    ):
        scene = levar.read(given, lazy=True)
        assert_array_equal(scene.data[[1, 4], 5:30:2, 7:], right[[1, 4], 5:30:2, 7:])
    scene = levar.read(safe)
    assert_array_equal(scene.data, right, strict=True)
    assert scene.wavelengths.tolist() == [492, 704, 833, 865, 945, 1614]
    assert (scene.nodata, scene.georeference.transform[0], scene.band_widths[2]) == (0, 10, 106)
    assert "SCL_20m" in scene.notes[-1]


def test_a_products_packing_comes_from_its_metadata_or_its_name(tmp_path):
    safe, _ = sentinel(tmp_path)
    assert np.isnan(levar.read(safe).packing).all()
    white = "<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>"
    offsets = "".join(
        f'<BOA_ADD_OFFSET band_id="{n}">-{1000 + n}</BOA_ADD_OFFSET>' for n in range(13)
    )
    for text, right in ((white, [0] * 6), (white + offsets, [1001, 1004, 1007, 1008, 1009, 1011])):
        (safe / "MTD_MSIL2A.xml").write_text(f"<a>{text}</a>")
        assert_allclose(levar.read(safe).packing, [(1e-4, -n / 1e4) for n in right])
    for name, right in {"SR_B4": (2.75e-5, -0.2), "B4": (np.nan, np.nan)}.items():
        band_file(path := tmp_path / f"{LANDSAT}_{name}.TIF", 30)
        assert_array_equal(levar.read(path).packing, [right])


@pytest.mark.parametrize("band_files", [False, True])
def test_a_folder_of_downloads_has_a_scene_for_each(tmp_path, band_files):
    products = [sentinel(tmp_path, day) for day in ("20240101", "20240106")]
    recipe = levar.Recipe(band_files=band_files)
    inputs = gather(tmp_path, recipe=recipe)
    for item, (safe, right) in zip(inputs, products, strict=True):
        assert item.path == safe and safe not in inputs.skipped
        assert_array_equal(item.read(recipe)[0].data, right)


def test_a_download_counts_once_beside_loose_bands_or_in_a_folder_of_its_own_name(tmp_path):
    safe, _ = sentinel(doubled := tmp_path / "a.SAFE")
    for name in ("B4", "B5"):
        band_file(tmp_path / f"{LANDSAT}_{name}.TIF", 30)
    assert [item.path for item in gather(tmp_path)] == [tmp_path, doubled]
    assert [item.path for item in gather(doubled)] == [doubled]
    assert_array_equal(levar.read(doubled).data, levar.read(safe).data)


@pytest.mark.parametrize(
    ("product", "layers", "wavelengths"),
    [
        (LANDSAT, "SR_B2 SR_B4 ST_B10 ST_CDIST ST_QA SR_QA_AEROSOL QA_PIXEL", [482, 655, 10895]),
        (
            "LE07_L1TP_042034_20020601_20200916_02_T1",
            "B4 B7 B6_VCID_1 B6_VCID_2 B8 SZA",
            [835, 2220, 11450],
        ),
        (
            "LT05_L2SP_042034_19950601_20200912_02_T1",
            "SR_B1 SR_B2 SR_B3 SR_ATMOS_OPACITY",
            [485, 560, 660],
        ),
    ],
)
def test_a_landsat_folder_opens_as_its_spectrum(tmp_path, product, layers, wavelengths):
    written = [band_file(tmp_path / f"{product}_{name}.TIF", 30) for name in layers.split()]
    for given in (tmp_path, list(tmp_path.iterdir())):
        scene = levar.read(given)
        assert_array_equal(scene.data, np.array(written[:3])[:, ::3, ::3])
        assert scene.wavelengths.tolist() == wavelengths
    Image.fromarray(np.eye(12, dtype=bool)).save(tmp_path / f"{product}_gt.png")
    (item,) = inputs = gather(tmp_path)
    assert len(inputs.skipped) == len(written) - 3
    assert item.read(levar.Recipe())[0].truth.sum() == 12


def test_bands_with_bare_names_and_two_resolutions(tmp_path):
    written = [
        band_file(tmp_path / f"{n}.tif", m) for n, m in {"B04": 10, "B11": 20, "SCL": 20}.items()
    ]
    scene = levar.read(tmp_path)
    assert_array_equal(scene.data, written[:2])
    assert scene.wavelengths.tolist() == [665, 1614]
    band_file(tmp_path / "B11.tif", 20, left=5e5 + 40)
    with pytest.raises(ValueError, match="one size"):
        levar.read(tmp_path)


def test_a_vrt_counts_in_place_of_its_source_and_fetches_nothing(tmp_path):
    right = band_file(source := tmp_path / "tile.tif", 10)
    rasterio.shutil.copy(source, vrt := tmp_path / "mosaic.vrt", driver="VRT")
    for lazy in (False, True):
        assert_array_equal(levar.read(vrt, lazy=lazy).data, right)
    (item,) = inputs = gather(tmp_path)
    assert (item.files(), inputs.skipped) == ([vrt, source], {source: "read through mosaic.vrt"})
    text = vrt.read_text()
    for name, cause in {"/vsimem/tile.tif": "not on this computer", "mosaic.vrt": "itself"}.items():
        vrt.write_text(text.replace("tile.tif", name))
        with pytest.raises(ValueError, match=cause):
            levar.read(vrt)


LENSES = {475: (7, -4), 560: (0, 0), 668: (-3, 12), 842: (16, 2), 717: (-9, -11)}


def capture(folder, names, seed, xmp):
    """Ground with one target, seen by shifted lenses. Plants are dark in red, and bright beyond."""
    rng = np.random.default_rng(seed)
    plants = gaussian_filter(rng.normal(size=(160, 190)), 2)
    for name, (nm, (down, across)) in zip(names, LENSES.items(), strict=True):
        ground = 20000 + plants * (9000 if nm > 700 else -6000) + rng.normal(0, 60, plants.shape)
        ground[80:83, 90:93] += 9000
        seen = ground[20 + down :, 20 + across :][:120, :150].astype("u2")
        packet = (
            '<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/" '
            f'xmlns:rdf="r" xmlns:Camera="c">{xmp.format(nm=nm, id=seed)}'
            '</x:xmpmeta><?xpacket end="w"?>\0'
        ).encode()
        tifffile.imwrite(folder / name, seen, extratags=[(700, "B", len(packet), packet, True)])


CAMERAS = {
    "named by capture": (
        "IMG_000{capture}_{lens}.tif",
        "<Camera:CentralWavelength><rdf:Seq><rdf:li>{nm}</rdf:li></rdf:Seq></Camera:CentralWavelength>",
        "IMG_0002",
    ),
    "each file numbered": (
        "DJI_00{capture}{lens}.TIF",
        '<rdf:Description Camera:CentralWavelength="{nm}" Camera:CaptureUUID="a{id}"/>',
        "DJI_0021",
    ),
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_drones_folder_has_an_aligned_cube_for_each_capture(tmp_path, camera):
    pattern, xmp, second = CAMERAS[camera]
    for number in (1, 2):
        names = [pattern.format(capture=number, lens=lens) for lens in range(1, 6)]
        capture(tmp_path, names, number, xmp)
    Image.fromarray(np.eye(120, 150, dtype=bool)).save(tmp_path / f"{second}_gt.png")
    with pytest.raises(levar.AmbiguousFileError, match="2 captures"):
        levar.read(tmp_path)
    scene = levar.read(tmp_path, variable=second)
    assert (scene.name, scene.wavelengths.tolist()) == (second, sorted(LENSES))
    (target,) = levar.segment(levar.detect(scene)).table
    assert (target["row"], target["col"]) == pytest.approx((61, 71), abs=0.5)
    for recipe in (levar.Recipe(), levar.Recipe(band_files=True)):
        _, item = gather(tmp_path, recipe=recipe)
        assert (item.name, len(item.files())) == (second, 6)
    again, _ = item.read(recipe)
    assert_array_equal(again.data, scene.data)
    assert again.truth.sum() == 120


def test_a_lens_that_cannot_be_aligned_is_a_bad_band(tmp_path):
    names = [f"IMG_0001_{lens}.tif" for lens in range(1, 6)]
    capture(tmp_path, names, 0, CAMERAS["named by capture"][1])
    tifffile.memmap(tmp_path / names[0])[:] = np.random.default_rng(0).integers(0, 99, (120, 150))
    scene = levar.read(tmp_path)
    assert scene.good_bands.tolist() == [False, True, True, True, True]
    assert "475 nm could not be aligned" in scene.notes[-1]


def test_an_ome_series_in_several_files_counts_once(tmp_path):
    """Two positions of three time points, with a file for each plane."""
    planes = np.random.default_rng(0).integers(0, 999, (2, 3, 20, 24), "u2")
    images = "".join(
        f'<Image ID="Image:{p}"><Pixels ID="Pixels:{p}" DimensionOrder="XYCZT" Type="uint16" '
        'SizeX="24" SizeY="20" SizeC="1" SizeZ="1" SizeT="3">'
        + "".join(
            f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="p{p}t{t}.ome.tif">urn:uuid:{p}{t}</UUID></TiffData>'
            for t in range(3)
        )
        + "</Pixels></Image>"
        for p in range(2)
    )
    for p, t in np.ndindex(2, 3):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{p}{t}">{images}</OME>'
        )
        tifffile.imwrite(
            tmp_path / f"p{p}t{t}.ome.tif", planes[p, t], description=xml, metadata=None
        )
    for given in (tmp_path, sorted(tmp_path.iterdir())):
        for item, right in zip(gather(given), planes, strict=True):
            assert len(item.files()) == 3
            assert_array_equal(item.read(levar.Recipe())[0].data[:, 0], right)
    assert_array_equal(levar.read(list(tmp_path.glob("p1*"))).data[:, 0], planes[1])
