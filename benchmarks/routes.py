"""The same analysis through Python, the command and the widget; and start-up."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import savemat
from scoring import size_of, textured
from timing import best_time, spoken

import levar

COMMAND = str(Path(sys.executable).with_name("levar"))
SKIN = levar.PRESETS["Skin"].changes()
ANALYSES = [
    ((100, 100, 189), "uint16", {}),
    ((100, 100, 189), "uint16", {"detector": "spectral"}),
    ((100, 100, 189), "uint16", {"detector": "local-rx"}),
    ((100, 100, 189), "uint16", {"detector": "lartvad"}),
    ((31, 1024, 1024), "float32", {}),
    ((31, 1024, 1024), "float32", {"method": "approx"}),
    ((31, 1024, 1024), "float32", {"detector": "spectral"}),
    ((31, 1024, 1024), "float32", {"detector": "var"}),
    ((31, 1024, 1024), "float32", {"detector": "ar3d"}),
    ((31, 1024, 1024), "float32", {"detector": "rx"}),
    ((31, 1024, 1024), "float32", SKIN),
    ((613, 1777, 57), "uint16", {}),
    ((8192, 8192), "uint16", {}),
]


def run(*arguments, **variables):
    environment = os.environ | variables
    done = subprocess.run(
        list(map(str, arguments)), env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_window(name, argument=None, **variables):
    display = (
        [] if os.environ.get("DISPLAY") else ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24"]
    )
    script = Path(__file__).with_name("window.py")
    printed = run(*display, sys.executable, script, name, json.dumps(argument), **variables)
    return json.loads(printed.splitlines()[-1])


def routes(folder):
    paths = [folder / f"{size_of(shape)}.npy" for shape, _, _ in ANALYSES]
    for path, (shape, dtype, _) in zip(paths, ANALYSES, strict=True):
        if not path.exists():
            np.save(path, textured(shape, dtype))
    jobs = [(str(path), settings) for path, (_, _, settings) in zip(paths, ANALYSES, strict=True)]
    clicks = in_window("analyses", jobs)
    for path, (shape, dtype, settings), widget in zip(paths, ANALYSES, clicks, strict=True):
        recipe, saved = levar.Recipe(**settings), folder / "recipe.toml"
        recipe.save(saved, overwrite=True)
        python = best_time(partial(levar.analyse, levar.read(path), recipe))
        flags = ["--recipe", saved, "--out", folder / "results", "--overwrite"]
        command = best_time(partial(run, COMMAND, "detect", path, *flags))
        name = "Skin preset" if settings is SKIN else f"`{recipe.detector}`"
        name += ", LEV-appr" * (recipe.method == "approx")
        yield [f"{name}, {size_of(shape)} {dtype}", *map(spoken, (python, command, widget))]


def start_up(folder):
    scene = folder / "small.mat"
    cube = textured((100, 100, 191), "uint16")
    savemat(scene, {"data": cube, "map": cube[..., 0] > 1130}, do_compression=True)
    detect = partial(run, COMMAND, "detect", scene, "--out", folder / "results", "--overwrite")
    yield [
        "`python -c 'import levar'`",
        spoken(best_time(partial(run, sys.executable, "-c", "import levar"))),
    ]
    yield ["`levar --help`", spoken(best_time(partial(run, COMMAND, "--help")))]
    yield ["`levar detect` on a 100x100x191 `.mat` with truth", spoken(best_time(detect, budget=5))]
    start = time.perf_counter()
    detect(NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))
    yield ["The same, with nothing compiled yet", spoken(time.perf_counter() - start)]
    seconds, frozen = in_window("first_run", NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))
    yield [
        "The widget's first Run, with nothing compiled yet (napari's kernels too)",
        spoken(seconds),
    ]
    yield ["The window's longest pause during it", spoken(frozen)]
    step, frozen = in_window("dragging")
    yield ["One step of a threshold drag on 4096x4096, until the mask is updated", spoken(step)]
    yield ["The window's longest pause while the objects are then counted", spoken(frozen)]
