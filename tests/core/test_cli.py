import dataclasses
import gc
import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from scipy.io import savemat
from spotted import read_table, snapshot, spotted, write_mat

import levar
from levar import Recipe
from levar.cli import main
from levar.recipe.settings import SETTINGS

COMMAND = [sys.executable, "-m", "levar"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder; give its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    handler, thresholds = signal.getsignal(signal.SIGTERM), gc.get_threshold()

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["levar", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    yield run
    signal.signal(signal.SIGTERM, handler)
    gc.set_threshold(*thresholds)


def test_every_setting_has_a_flag():
    assert set(SETTINGS) == {field.name for field in dataclasses.fields(Recipe)}


def test_flags_give_the_result_that_python_does(run, tmp_path):
    path = write_mat(tmp_path / "[bold]a.mat")
    Recipe(threshold=9, flatten=4, min_area=2, method="approx").save("r.toml")
    status, text = run(
        "detect -o out --recipe r.toml --bands 0-1,3 --order 1,2 --percentile 99 --flatten none "
        "--no-fill-guard --fill-holes --channel-axis -1 --wavelength-range 400-700 --seed 5",
        path.name,
    )
    assert status == 0
    assert "[bold]a.mat" in text
    recipe = Recipe(bands=[0, 1, 3], order=(1, 2), percentile=99, min_area=2, method="approx")
    recipe = recipe.replace(fill_guard=False, fill_holes=True, channel_axis=-1, seed=5)
    recipe = recipe.replace(wavelength_range=(400, 700))
    assert Recipe.load("out/[bold]a_recipe.toml") == recipe
    analysis = levar.analyse(path, recipe)
    np.testing.assert_array_equal(
        tifffile.imread("out/[bold]a_score.tif"), analysis.detection.score
    )
    np.testing.assert_array_equal(tifffile.imread("out/[bold]a_mask.tif"), analysis.found.mask)


def test_gulfport(run, data_dir, tmp_path):
    assert run("detect --out out --preset paper", data_dir / "scenes/abu-airport-4.mat")[0] == 0
    (row,) = read_table(tmp_path / "out/summary.csv")
    assert float(row["auc"]) == pytest.approx(0.9975, abs=5e-4)


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        ("--order x", "--order takes a value like"),
        ("--bands 2-x", "'2-x'"),
        ("--bands 99", "99"),
        ("--flatten 2,5", "'2,5'"),
        ("--detector xr", "'ar'"),
        ("--format jpeg", "'geotiff'"),
        ("--preset sky", "'Skin'"),
        ("--threshold 3 --percentile 9", "only one"),
        ("--recipe gone.toml", "gone.toml: No such file"),
        ("--truth gone.png", "gone.png"),
        ("--no-truth --threshold f1", "truth"),
        ("--out a.mat", "not a folder"),
        ("--out a.mat/below", "Cannot write in"),
    ],
)
def test_a_mistake_gets_a_plain_sentence(run, tmp_path, flags, shown):
    write_mat(tmp_path / "a.mat")
    status, text = run(f"detect a.mat --out out {flags}")
    assert status == 1
    assert shown in text
    assert "Unexpected" not in text
    assert not list(tmp_path.rglob("*.tif"))


def test_an_ambiguous_file_names_its_flag_and_the_batch_goes_on(run, tmp_path):
    savemat("two.mat", {"day": spotted(0)[0], "night": spotted(1)[0]})
    write_mat(tmp_path / "one.mat")
    status, text = run("detect two.mat one.mat --out out")
    assert status == 1
    assert "--variable night" in text
    assert (tmp_path / "out/one_mask.tif").exists()
    assert "--variable day" in run("info two.mat")[1]
    assert run("detect two.mat --out out --variable night")[0] == 0
    assert "--resume" in run("detect one.mat --out out")[1]


def test_info(run, tmp_path):
    status, text = run("info --wavelength-range 400-700", write_mat(tmp_path / "a.mat"))
    assert status == 0
    assert all(fact in text for fact in ("40 rows x 50 columns", "400 to 700 nm", "3 anomalous"))


def test_a_study_is_saved_and_applied(run, tmp_path):
    for seed in range(3):
        write_mat(tmp_path / f"faces/{seed}.mat", seed, labelled=seed < 2)
    assert run("study faces --out study.toml --false-alarm-rate 0.01")[0] == 0
    assert "--overwrite" in run("study faces --out study.toml")[1]
    assert run("detect faces --recipe study.toml --out out")[0] == 0
    rows = read_table(tmp_path / "out/summary.csv")
    assert {float(row["threshold"]) for row in rows} == {Recipe.load("study.toml").threshold}
    false_alarms = sum(int(row["flagged_pixels"]) - 3 for row in rows[:2])
    assert false_alarms == int(0.01 * 2 * 1997)


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"numpy", "numba", "rich"}),
        (
            "detect a.mat --out out",
            {"scipy.stats", "scipy.ndimage", "skimage", "matplotlib", "dask", "rasterio", "qtpy"},
        ),
    ],
)
def test_heavy_imports_stay_off_the_quick_paths(tmp_path, line, unwanted):
    write_mat(tmp_path / "a.mat")
    code = (
        "import atexit, sys, levar.cli as c; atexit.register(lambda: print(*sys.modules)); c.app()"
    )
    text = subprocess.check_output([sys.executable, "-c", code, *line.split()], cwd=tmp_path)
    assert "levar.cli" in text.decode().split()
    assert not unwanted & set(text.decode().split())


@posix_only
@pytest.mark.parametrize("format", ["geotiff", "envi", "zarr"])
def test_a_write_that_the_system_cuts_short_leaves_earlier_results(run, tmp_path, format):
    import resource

    write_mat(tmp_path / "a.mat")
    run(f"detect a.mat --out out --format {format}")
    before, limits = snapshot(tmp_path / "out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    largest = max(len(content) for content, _ in before.values())
    for size in (2000, 12000, largest - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            status, text = run(f"detect a.mat --out out --format {format} --overwrite")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert status == 1
        assert "Cannot write in out: File too large." in text
        after = snapshot(tmp_path / "out")
        assert after.keys() == before.keys()
        assert all(after[name] == before[name] for name in before if name.startswith("a_"))


@posix_only
def test_ctrl_c_then_resume(run, tmp_path):
    for number in range(25):
        write_mat(tmp_path / f"in/{number:02}.mat")
    with subprocess.Popen(
        [*COMMAND, "detect", "in", "--out", "out"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        text = process.stdout.read()
    assert process.returncode == 130
    assert "Traceback" not in text
    finished = len(list(tmp_path.glob("out/*_work.json")))
    assert len(list(tmp_path.glob("out/*"))) == 10 * finished + 5
    assert f"25 of 25 done ({finished} skipped" in run("detect in --out out --resume")[1]


def test_a_cluster_does_the_work_and_gives_the_same_result(run, tmp_path):
    from distributed import LocalCluster

    cube, _ = spotted()
    np.save("a.npy", cube)
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        status, text = run("detect a.npy --out out --scheduler", cluster.scheduler_address)
        assert status == 0, text
        assert cluster.scheduler.n_tasks > 0
        with cluster.get_client() as client:
            client.run(exec, "import sys; sys.modules['levar'] = None")
        status, text = run("detect a.npy --out other --scheduler", cluster.scheduler_address)
        assert status == 1
        assert "scheduler and its workers all need napari-levar" in text
    expected = levar.analyse("a.npy")
    np.testing.assert_allclose(tifffile.imread("out/a_score.tif"), expected.detection.score, 1e-8)
    np.testing.assert_array_equal(tifffile.imread("out/a_mask.tif"), expected.found.mask)


def test_a_batch_outlives_the_loss_of_a_worker(run, tmp_path):
    from distributed import LocalCluster, WorkerPlugin

    class CrashOnce(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            if finish == "memory" and (tmp_path / "out/a_work.json").exists():
                with suppress(FileExistsError):
                    (tmp_path / "crashed").touch(exist_ok=False)
                    os._exit(1)

    for name in "abc":
        np.save(f"{name}.npy", spotted()[0])
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        with cluster.get_client() as client:
            client.register_plugin(CrashOnce())
        status, text = run("detect . --out out --scheduler", cluster.scheduler_address)
    assert status == 0, text
    assert (tmp_path / "crashed").exists()
    expected = levar.analyse("a.npy").detection.score
    for name in "abc":
        np.testing.assert_allclose(tifffile.imread(f"out/{name}_score.tif"), expected, 1e-8)
