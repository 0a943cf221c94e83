"""The same analysis through Python, the command and the widget; and start-up."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import savemat
from scoring import photograph, size_of, textured
from timing import best_time, spoken

import levar

COMMAND = str(Path(sys.executable).with_name("levar"))
SKIN = levar.PRESETS["Skin"].changes()
ANALYSES = [
    ((100, 100, 189), "uint16", {}),
    ((31, 1024, 1024), "float32", {}),
    ((31, 1024, 1024), "float32", {"method": "approx"}),
    ((31, 1024, 1024), "float32", {"detector": "ar"}),
    ((31, 1024, 1024), "float32", {"detector": "rx"}),
    ((2304, 3072, 3), "uint8", SKIN),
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
    for path, (shape, dtype, settings) in zip(paths, ANALYSES, strict=True):
        if not path.exists():
            np.save(path, photograph(*shape[:2]) if settings is SKIN else textured(shape, dtype))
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


def cancelling():
    """The longest time from a cancel, at several moments of a run, until the run has stopped."""
    image, waits = textured((512, 512)), []
    for order, moment in itertools.product((1, 5, 10, 15), (0.01, 0.2, 0.5, 1, 2, 3)):
        asked = time.perf_counter() + moment

        def stop(share, asked=asked):
            if time.perf_counter() > asked:
                raise levar.Cancelled

        with suppress(levar.Cancelled):
            levar.detect(image, order=order, progress=stop)
        waits.append(time.perf_counter() - asked)
    return max(waits)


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
    (ready, seconds) = in_window(
        "later_run", str(scene), NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)
    )
    yield ["Instead, from the window's opening until a file's kernels are ready", spoken(ready)]
    yield ["The first Run after that", spoken(seconds)]
    yield ["The longest wait for Cancel, at orders 1 to 15 on 512x512", spoken(cancelling())]
    step, frozen = in_window("dragging")
    yield ["One step of a threshold drag on 4096x4096, until the mask is updated", spoken(step)]
    yield ["The window's longest pause while the objects are then counted", spoken(frozen)]
