import csv
import errno
import os
import re
import signal
import tracemalloc
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from rasterio import Affine

from levar import Georeference
from levar.base import atomic
from levar.io.packing import pack_mask, pack_truth, unpack_mask, unpack_truth
from levar.io.write import maps
from levar.io.write.tables import write_csv

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

TRANSFORMS = {
    "north up": Affine(30, 0, 5e5, 0, -30, 4e6),
    "south up": Affine(30, 0, 5e5, 0, 20, 4e6),
    "rotated": Affine(24, 18, 5e5, 18, -24, 4e6),
    "rotated and south up": Affine(24, -18, 5e5, 18, 24, 4e6),
    "a quarter turn": Affine(0, 30, 5e5, -30, 0, 4e6),
    "a half turn": Affine(-30, 0, 5e5, 0, 20, 4e6),
    "past a quarter turn": Affine(-24, 18, 5e5, 18, 24, 4e6),
}


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write_pair(folder, text, **options):
    with atomic.together(folder, **options) as drafts:
        (drafts / "a").write_text(text)
        (drafts / "b").write_text(text)


def test_one_taken_name_keeps_all_files_out(tmp_path):
    (tmp_path / "b").write_text("mine")
    with pytest.raises(FileExistsError):
        write_pair(tmp_path, "new")
    assert contents(tmp_path) == {"b": "mine"}


@pytest.fixture
def hold(monkeypatch):
    """`hold(rule)` refuses each move for which `rule(source, target)` is true, as Windows does."""
    replace = Path.replace
    monkeypatch.setattr(atomic.time, "sleep", lambda seconds: None)

    def hold(rule):
        def move(source, target):
            if rule(source, target):
                raise PermissionError(errno.EACCES, "Permission denied")
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", move)

    return hold


@pytest.mark.parametrize("name", "ab")
@pytest.mark.parametrize("step", ["old", "new"])
def test_a_failed_move_is_rolled_back_and_names_the_file(tmp_path, hold, name, step):
    write_pair(tmp_path, "old")
    hold(lambda source, to: source.name == name and (to, source)[step == "new"].parent.name == step)
    with pytest.raises(PermissionError, match=f"{re.escape(str(tmp_path / name))}: .*Excel"):
        write_pair(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_a_file_that_is_held_for_a_moment_is_waited_for(tmp_path, hold):
    write_pair(tmp_path, "old")
    tries = iter(range(99))
    hold(lambda source, target: next(tries) < 3)
    write_pair(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == {"a": "new", "b": "new"}


def test_a_failed_rollback_keeps_the_earlier_files_until_they_can_return(tmp_path, hold):
    write_pair(tmp_path, "old")
    hold(lambda source, target: target == tmp_path / "b")
    with pytest.raises(PermissionError, match="earlier files are kept in"):
        write_pair(tmp_path, "new", overwrite=True)
    (work,) = tmp_path.glob(".*")
    assert (work / "old/b").read_text() == (tmp_path / "a").read_text() == "old"
    hold(lambda source, target: False)
    work.rename(work.with_name(work.name.replace(f"-{os.getpid()}-", f"-{2**30}-")))
    atomic.recover(tmp_path)
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_a_draft_path_is_hardly_longer_than_the_final_one(tmp_path):
    with atomic.together(tmp_path) as drafts, atomic.writing(drafts / "a") as draft:
        draft.touch()
    assert len(str(draft)) - len(str(tmp_path / "a")) <= 32


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_waits_until_all_files_have_moved(tmp_path, monkeypatch, stop):
    write_pair(tmp_path, "old")
    rename = Path.replace

    def interrupted(source, target):
        signal.raise_signal(stop)
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    handler = signal.signal(stop, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        write_pair(tmp_path, "new", overwrite=True)
    signal.signal(stop, handler)
    assert contents(tmp_path) == {"a": "new", "b": "new"}


def test_only_the_drafts_of_dead_processes_are_discarded(tmp_path):
    with atomic.together(tmp_path) as drafts:
        dead = tmp_path / f"{drafts.parent.name.rsplit('-', 2)[0]}-{2**30}-0"
        (dead / "new").mkdir(parents=True)
        atomic.recover(tmp_path)
        assert list(tmp_path.iterdir()) == [drafts.parent]


@pytest.mark.parametrize("answer", [errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP])
def test_a_share_without_locks_is_written_all_the_same(tmp_path, monkeypatch, answer):
    def refuse(*arguments):
        raise OSError(answer, os.strerror(answer))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with atomic.locked(tmp_path):
        write_pair(tmp_path, "new")
    assert contents(tmp_path) == {"a": "new", "b": "new"}


@pytest.mark.parametrize("shape", [(300, 40), (3, 300, 40)])
def test_a_small_map_has_what_imagej_reads(tmp_path, shape):
    score = np.zeros(shape)
    score[..., 3, :2] = 2.5, np.nan
    maps.write_map(tmp_path / "a.tif", score, nodata=np.nan)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        layouts = {(p.is_tiled, p.bitspersample, p.samplesperpixel) for p in tiff.pages}
        assert (layouts, tiff.is_bigtiff) == ({(False, 32, 1)}, False)
        np.testing.assert_array_equal(tiff.asarray(), score)
    assert (tmp_path / "a.tif").stat().st_size < score.nbytes / 50


def test_tables_are_rounded_but_for_thresholds_and_places(tmp_path):
    values = [2 / 3, 12345678.9, -1.23456789e-9]
    write_csv(tmp_path / "a.csv", dict.fromkeys(("mean", "threshold", "peak_x"), values))
    mean, *exact = np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1).T.tolist()
    assert mean == [0.666667, 12345679, -1.23457e-9]
    assert exact == [values, values]


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", "-a", " @b", "x;=2", 'Zoë, "2"\n', "plain"]
    values = np.array([-1.5, 1 / 3, -1e-30, np.nan, -np.inf, 2])
    write_csv(tmp_path / "t.csv", {"+name": names, "value": values})
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        text, numbers = zip(*csv.reader(file), strict=True)
    assert text == ("'+name", "'=1+1", "'-a", "' @b", "x;'=2", names[4], "plain")
    assert numbers[1:] == ("-1.5", "0.333333", "-1e-30", "", "", "2.0")


@pytest.mark.parametrize("suffix", [".tif", ".img"])
@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@pytest.mark.parametrize("epsg", [32611, 3035, 4326])
def test_rasterio_reads_the_place_back(tmp_path, suffix, transform, epsg):
    score, crs = np.random.default_rng(0).random((30, 17)), rasterio.CRS.from_epsg(epsg)
    path, place = tmp_path / f"a{suffix}", Georeference(transform[:6], crs.to_wkt())
    maps.write_map(path, score, nodata=np.nan, georeference=place)
    with rasterio.open(path) as dataset:
        assert dataset.transform.almost_equals(transform, 1e-7)
        assert dataset.crs == crs
        assert np.isnan(dataset.nodata)
        np.testing.assert_array_equal(dataset.read(1), score)


def test_envi_keeps_a_transform_without_a_crs(tmp_path):
    transform = TRANSFORMS["rotated and south up"]
    path = tmp_path / "a.img"
    maps.write_map(path, np.ones((3, 3)), nodata=0, georeference=Georeference(transform[:6]))
    with rasterio.open(path) as dataset:
        assert dataset.transform.almost_equals(transform, 1e-7)


def test_envi_refuses_a_transform_that_it_would_lose(tmp_path):
    sheared = Georeference((30, 7, 5e5, 0, -30, 4e6))
    with pytest.raises(ValueError, match="GeoTIFF"):
        maps.write_map(tmp_path / "a.img", np.ones((3, 3)), nodata=0, georeference=sheared)


@pytest.mark.parametrize("suffix", [".tif", ".img", ".zarr"])
@pytest.mark.parametrize("shape", [(1, 5), (1100, 300), (1, 20, 3), (3, 300, 4), (2, 2, 9, 9)])
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_values_survive_strips(tmp_path, monkeypatch, suffix, shape, dtype):
    monkeypatch.setattr(maps, "STRIP_BYTES", 2**18)
    values = (np.random.default_rng(0).random(shape) * 200).astype(dtype)
    path = tmp_path / f"a{suffix}"
    maps.write_map(path, da.from_array(values, 270), nodata=255)
    if suffix == ".zarr":
        stored = zarr.open_array(path)[...]
    else:
        with rasterio.open(path) as dataset:
            stored = dataset.read()
    assert stored.shape[-2:] == shape[-2:]
    np.testing.assert_array_equal(stored.reshape(shape), values)


@pytest.mark.parametrize("suffix", [".tif", ".img", ".zarr"])
def test_a_lazy_map_is_never_whole_in_memory(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(maps, "STRIP_BYTES", 2**21)
    score = da.ones((16384, 512), chunks=512) * 2
    tracemalloc.start()
    maps.write_map(tmp_path / f"a{suffix}", score, nodata=np.nan)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < score.nbytes / 2


@given(arrays(bool, array_shapes(min_dims=2, max_dims=3, max_side=19)))
def test_a_packed_mask_unpacks(mask):
    np.testing.assert_array_equal(unpack_mask(pack_mask(mask)), mask, strict=True)


@pytest.mark.parametrize("axes", [2, 3, 4])
def test_packed_points_stay_points(axes):
    points = np.arange(3 * axes).reshape(3, axes)
    np.testing.assert_array_equal(unpack_truth(pack_truth(points)), points)
