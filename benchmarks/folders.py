"""How many cores a folder of small images keeps busy."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import levar
from levar.blocks.threads import thread_count

FOLDERS = [(200, (256, 320)), (60, (512, 640, 3)), (200, (512, 640, 3)), (40, (1350, 1350, 3))]


def cpu_seconds():
    """Of this process, and of those that it started and that have ended."""
    return sum(os.times()[:4])


def rows(folder):
    for count, shape in FOLDERS:
        images = Path(tempfile.mkdtemp(dir=folder))
        for seed in range(count):
            pixels = np.random.default_rng(seed).normal(100, 3, shape)
            pixels[40:43, 50:53] += 60
            Image.fromarray(pixels.astype(np.uint8)).save(images / f"{seed}.png")
        levar.run_batch(images / "0.png", tempfile.mkdtemp(dir=folder))  # compiles
        started = time.perf_counter()
        worked = cpu_seconds()
        levar.run_batch(images, tempfile.mkdtemp(dir=folder))
        seconds = time.perf_counter() - started
        cores = (cpu_seconds() - worked) / seconds
        name = f"{count} of {' x '.join(map(str, shape))}"
        yield [name, f"{1000 * seconds / count:.0f} ms", f"{cores:.2f} of {thread_count()}"]
